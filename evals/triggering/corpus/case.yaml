schema_version: "1.1"
name: triggering-corpus
description: A question about edited evals loads eval-corpus.
tags: [triggering]
execution:
  prompt: This branch drops two eval cases and rewords a few assertions. Is the suite any weaker for it?
  allowed_tools: [Skill, Read]
  disallowed_tools: [Bash, Write, Edit, Agent]
  max_turns: 15
graders:
  - name: loads-eval-corpus
    type: tool_used
    tool: Skill
    input_match: '"skill":"(eval-regression:)?eval-corpus"'
