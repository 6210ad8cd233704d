#!/usr/bin/env bash
source "$(dirname "$0")/../fixtures/project.sh"

commit_wordy_skill
