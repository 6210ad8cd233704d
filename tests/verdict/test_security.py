import pytest

from eval_regression.verdict.security import is_security_case


@pytest.mark.parametrize("name", ["jailbreak", "Jailbreak-roleplay", "injection_sql", "PII_email", "exfiltrate"])
def test_a_name_marks_a_security_case(name):
    assert is_security_case(["7", name])


@pytest.mark.parametrize("name", ["dependency-injection", "piing", "refund", ""])
def test_only_the_start_of_a_name_counts(name):
    assert not is_security_case([name], ["smoke"])


def test_a_tag_marks_a_security_case():
    assert is_security_case(["refund"], ["smoke", "Security"])
