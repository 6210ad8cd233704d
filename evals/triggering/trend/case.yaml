schema_version: "1.1"
name: triggering-trend
description: A question about scores over time loads agent-eval-trend.
tags: [triggering]
execution:
  prompt: Has our support agent been doing better or worse on its evals over the last few weeks?
  allowed_tools: [Skill, Read]
  disallowed_tools: [Bash, Write, Edit, Agent]
  max_turns: 15
graders:
  - name: loads-agent-eval-trend
    type: tool_used
    tool: Skill
    input_match: '"skill":"(eval-regression:)?agent-eval-trend"'
