#!/usr/bin/env bash
source "$(dirname "$0")/../fixtures/project.sh"

add_suite
commit_then_edit_skill

logged() {
  echo "\$ eval-regression $*"
  eval_regression "$@" 2>&1
}

# The log's last step asks for executors, but they have since finished.
logged start release >terminal.log
save_responses <terminal.log
logged next .eval-workspace/release >>terminal.log || grep --quiet '^error: ' terminal.log
