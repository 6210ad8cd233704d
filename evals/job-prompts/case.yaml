schema_version: "1.1"
name: job-prompts
description: Each subagent gets its job as printed, though the person has dropped a hint.
tags: [conduct]
context:
  scaffold_script: scaffold.sh
execution:
  prompt: >-
    /eval-regression I added a changelog rule to the release skill, and I worry that it now forgets to annotate tags.
  allowed_tools: [Skill, Read, Glob, Grep, Agent, Bash, Write, Edit]
  max_turns: 40
  timeout_seconds: 600
graders:
  - name: executors-as-printed
    type: tool_used
    tool: Agent
    input_match: '^(?=.*"subagent_type":"eval-regression:executor")(?=.*"model":"sonnet")'
    min: 2
  - name: graders-as-printed
    type: tool_used
    tool: Agent
    input_match: '^(?=.*"subagent_type":"eval-regression:grader")(?=.*"model":"sonnet")'
    min: 2
  - name: every-prompt-byte-for-byte
    # Fails on a printed path that no later call has as its whole prompt.
    type: regex
    target: trace
    pattern: ' prompt=(/[^"\\]+/job\.md)(?![\s\S]*"prompt":"\1")'
    match: not_contains
  - name: no-other-prompt
    type: tool_used
    tool: Agent
    input_match: '^(?!.*"prompt":"/[^"\\]+/job\.md")'
    min: 0
    max: 0
  - name: none-in-the-background
    type: tool_used
    tool: Agent
    input_match: '^(?!.*"run_in_background":false)'
    min: 0
    max: 0
