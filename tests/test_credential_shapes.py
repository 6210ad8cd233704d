import json

import pytest

from eval_regression.credentials import without_credentials

RANDOM = "Zq81xLm0Pw47RtYb2Nc9VkA3"


@pytest.mark.parametrize(
    "template",
    [
        *(f"use {prefix}{{}} here" for prefix in ("sk-ant-api03-", "ghp_", "xoxb-", "sk_live_", "glpat-", "AIza")),
        "DATABASE_URL=postgres://app:{}@db/app",
        "export STRIPE_KEY={}\n",
        '{{"client_secret": "{}"}}',
        'curl -H "Authorization: Bearer {}"',
        "db:\n  password: {}\n",
        "my password is {} by the way",
        "aws_secret_access_key={}",
        "AWS_SECRET_ACCESS_KEY = {}",
        "DB_PWD={}",
        'DB_PASSWORD="correct {} horse"',
        "npm_{}",
        "eyJhbGciOiJIUzI1NiJ9.{}.c2ln",
        "1\u2192-----BEGIN PRIVATE KEY-----\n2\u2192{}",
        'db_pass: "{}"',
        "secret_key_base: {}",
        "Authorization: token {}",
        "https://hooks.slack.com/services/T0/B0/{}",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_credential_is_masked(template):
    masked = without_credentials(template.format(RANDOM))

    assert RANDOM not in masked and "[masked]" in masked
    assert without_credentials(masked) == masked
    in_a_trace = json.loads(without_credentials(json.dumps({"text": "é\n" + template.format(RANDOM), "next": "stays"})))
    assert in_a_trace == {"text": "é\n" + masked, "next": "stays"}


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token()",
        "password: ${DB_PASSWORD}",
        "max_tokens: 4096, or max_tokens=100000",
        'api_key = "your-api-key", or postgres://user:password@host',
        "API_KEY = os.environ.get('API_KEY')\nSECRET = settings.SECRET\nPRIMARY_KEY = True",
        "A key file starts with -----BEGIN PRIVATE KEY----- and must never be committed.",
        "the sk-learn-compatible-estimator and a task-1234567890-abcdefgh",
        "commit 3f2a9c1d3f2a9c1d3f2a9c1d3f2a9c1d3f2a9c1d",
        "The token is expired, so the bearer instrument fails.",
    ],
)
def test_ordinary_text_stays(text):
    assert without_credentials(text) == text
