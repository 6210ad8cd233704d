#!/usr/bin/env bash
source "$(dirname "$0")/../fixtures/project.sh"

add_suite
commit_then_edit_skill
