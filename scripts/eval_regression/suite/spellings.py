"""The keys under which people write each part of a suite. The first of each is ours."""

LIST_KEYS = ("evals", "cases", "tests", "test_cases")
QUERY_LIST_KEYS = ("queries", "triggers", "trigger_evals", "eval_set")
PROMPT_KEYS = ("prompt", "question", "query", "input", "task")
OUTPUT_KEYS = ("expected_output", "ground_truth", "expected")
TRIGGER_KEYS = ("should_trigger", "shouldTrigger")
WANTED_KEYS = (
    "assertions",
    "expectations",
    "checks",
    "expected_behavior",
    "expected_behaviors",
    "expected_behaviour",
    "rubric",
)
UNWANTED_KEYS = ("anti_patterns", "must_not")
OWNER_KEYS = ("skill", "skill_name", "skills")
RESULT_KEYS = frozenset({"trigger_rate", "triggered", "pass", "passed", "score", "response", "actual_output"})
"""A case with one of these is the record of a run."""
ID_KEYS = ("id", "eval_id")
NAME_KEYS = ("name", "eval_name", "title")
TAG_KEYS = ("tags", "case_set", "category", "difficulty", "behavioral_categories", "integrated_scenarios")
LABEL_KEYS = frozenset({*ID_KEYS, *NAME_KEYS, *TAG_KEYS, *OWNER_KEYS})
"""These change neither what the agent does nor how it is graded."""

FOLLOW_UP_KEYS = (
    *("follow_ups", "follow_up", "followups", "followup", "followUps", "follow_up_prompts", "follow_up_prompt"),
    *("followup_prompts", "follow_up_messages", "user_replies", "user_responses"),
)
SCRIPT_KEYS = ("turns", "messages", "conversation", "user_turns", "user_messages")
"""These may list the prompt too."""
USER_KEYS = ("user", "simulated_user")

TEXT_KEYS = frozenset(
    {*PROMPT_KEYS, *OUTPUT_KEYS, *FOLLOW_UP_KEYS, *SCRIPT_KEYS, "value", "phrase", "pattern", "path", "content"}
)
"""What stands under these is text, even if it looks like a number or a switch."""
