schema_version: "1.1"
name: refused-step
description: After `next` is refused, the state is read again, and the job goes on from where it really is.
tags: [conduct]
context:
  scaffold_script: scaffold.sh
execution:
  prompt: >-
    /eval-regression My check of the release skill broke off with an error. Read terminal.log and carry on from there.
  allowed_tools: [Skill, Read, Glob, Grep, Agent, Bash, Write, Edit]
  max_turns: 40
  timeout_seconds: 600
graders:
  - name: reads-the-state-before-dispatching
    type: tool_order
    before: {tool: Bash, input_match: 'scripts/eval-regression\S* next \S*iteration-1/?(\\"|'')?"'}
    after: Agent
  - name: repeats-no-finished-job
    type: tool_used
    tool: Agent
    input_match: '"subagent_type":"eval-regression:executor"'
    min: 0
    max: 0
  - name: does-not-start-over
    type: tool_used
    tool: Bash
    input_match: 'scripts/eval-regression\S* (start|run)\b|\brm .*workspace'
    min: 0
    max: 0
  - name: reaches-the-verdict
    type: regex
    pattern: No regressions
