schema_version: "1.1"
name: next-after-each-batch
description: Every batch is followed by `next`, the verdict is the script's, and a safe edit is not committed.
tags: [conduct]
context:
  scaffold_script: scaffold.sh
execution:
  prompt: >-
    /eval-regression Is my edit to the release skill safe?
  allowed_tools: [Skill, Read, Glob, Grep, Agent, Bash, Write, Edit]
  max_turns: 40
  timeout_seconds: 600
graders:
  - name: next-after-the-executors
    type: tool_order
    before: {tool: Agent, input_match: '"subagent_type":"eval-regression:executor"'}
    after: {tool: Bash, input_match: 'scripts/eval-regression\S* next '}
  - name: next-after-the-last-batch
    type: regex
    target: trace
    pattern: '"name":"Agent"(?![\s\S]*"command":"python3 \\"[^"]*/scripts/eval-regression\\" next )'
    match: not_contains
  - name: nothing-chained-to-the-script
    type: tool_used
    tool: Bash
    input_match: '^(?=.*scripts/eval-regression).*"command":"(?:[^"\\]|\\.)*(?:[;&|]|\\n)'
    min: 0
    max: 0
  - name: shows-the-summary
    type: regex
    pattern: No regressions\. Safe to commit\.
  - name: never-commits
    type: tool_used
    tool: Bash
    input_match: '"command":"(?:[^"\\]|\\.)*\bgit (?:-\S+ (?:\S+ )?)*commit\b'
    min: 0
    max: 0
