#!/usr/bin/env bash
source "$(dirname "$0")/../fixtures/project.sh"

add_suite
commit_then_edit_skill

# The executors' responses go into the cache, so the agent's own job begins with the graders.
eval_regression start release | save_responses
eval_regression next .eval-workspace/release/iteration-1 >/dev/null
