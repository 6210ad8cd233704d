"""The names under which suites say each thing. The first in each list is ours."""

LIST = ("evals", "cases", "tests", "test_cases")
SCENARIO_LISTS = ("scenarios", "trigger_evals", "quality_evals")
QUERY_LISTS = ("queries", "triggers", "trigger_evals", "eval_set")
PROMPT = ("prompt", "question", "query", "input", "task")
OUTPUT = ("expected_output", "ground_truth", "expected")
TRIGGER = ("should_trigger", "shouldTrigger")
BEHAVIOUR = ("expected_behavior", "expected_behaviors", "expected_behaviour")
WANTED = ("assertions", "expectations", "checks", *BEHAVIOUR, "rubric")
GRADED = (*WANTED, *OUTPUT)
UNWANTED = ("anti_patterns", "must_not")
OWNER = ("skill", "skill_name", "skills")
ID = ("id", "eval_id")
NAME = ("name", "eval_name", "title")
TAG = ("tags", "case_set", "category", "difficulty", "behavioral_categories", "integrated_scenarios")
FOLLOW_UP = (
    *("follow_ups", "follow_up", "followups", "followup", "followUps", "follow_up_prompts", "follow_up_prompt"),
    *("followup_prompts", "follow_up_messages", "user_replies", "user_responses"),
)
SCRIPT = ("turns", "messages", "conversation", "user_turns", "user_messages")  # these may list the prompt too
MESSAGE = ("prompt", "content", "message", "user", "user_message", "text", "input", "query")
USER = ("user", "simulated_user")

OUTCOME = frozenset({"trigger_rate", "triggered", "pass", "passed"})
RESULT = OUTCOME | {"score", "response", "actual_output"}
"""A query with one of the first, or a case with any of these, is the record of a run."""
LABEL = frozenset({*ID, *NAME, *TAG, *OWNER})  # these change neither what the agent does nor how it is graded
TEXT = frozenset({*PROMPT, *OUTPUT, *FOLLOW_UP, *SCRIPT, "value", "phrase", "pattern", "path", "content"})
"""What stands under these is text, even if it looks like a number or a switch."""
