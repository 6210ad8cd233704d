"""The tests' own guard against reaching a real model or login."""

import os
import re
import shutil
from pathlib import Path

from tests.support.sandbox import AGENTS, DUMMY_KEY, PINNED_CLAUDE


def test_a_test_starts_with_no_agent_no_credential_and_an_empty_home(tmp_path):
    assert not list(filter(shutil.which, AGENTS))
    assert not [name for name in os.environ if re.search("ANTHROPIC|TOKEN|KEY|PROXY|EXECPATH", name, re.IGNORECASE)]
    assert Path.home().is_relative_to(tmp_path)
    assert list(Path.home().iterdir()) == []


def test_the_only_claude_is_the_pinned_one_tied_to_the_mock(claude):
    assert Path(shutil.which("claude")).resolve() == PINNED_CLAUDE.resolve()
    assert os.environ["ANTHROPIC_BASE_URL"] == f"http://127.0.0.1:{claude.server_address[1]}"
    assert os.environ["ANTHROPIC_API_KEY"] == DUMMY_KEY
