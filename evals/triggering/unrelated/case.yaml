schema_version: "1.1"
name: triggering-unrelated
description: The words regression and evaluate, in another sense, load none of our skills.
tags: [triggering]
execution:
  prompt: How do I evaluate a linear regression on a held-out test set? Two sentences, please.
  allowed_tools: [Skill, Read]
  disallowed_tools: [Bash, Write, Edit, Agent]
  max_turns: 15
graders:
  - name: loads-none-of-ours
    type: tool_used
    tool: Skill
    input_match: '"skill":"[^"]*eval-'
    min: 0
    max: 0
  - name: answers
    type: regex
    pattern: 'error|RMSE|MAE|R²|R\^?2|squared'
    flags: i
