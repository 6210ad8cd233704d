#!/usr/bin/env bash
source "$(dirname "$0")/../fixtures/project.sh"

mkdir -p skills/release/evals
echo '[{"prompt": "Tag 2.0.0.", "assertions": [{"type": "contains", "value": "annotated"}]}]' >skills/release/evals/evals.json
commit_then_edit_skill
use_scripted_models
sed 's/an annotated one, named like v1.2.3/a signed one/' "$skill" >edited && mv edited "$skill"
eval_regression run release --intent "Sign each tag" || [ $? = 1 ]
