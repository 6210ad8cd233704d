import pytest

from tests.support.release import CASES, SUITE, reword_it


@pytest.fixture
def edited(release):
    """One mechanical case, and a harmless edit."""
    release.commit({SUITE: CASES[1:]})
    reword_it(release)
    return release


@pytest.fixture
def run(claude, cli):
    return lambda *flags: cli("run", "release", "--json", "--no-confirm", *flags)


@pytest.fixture
def score(claude, cli):
    """The result of the first case on the edited version alone, where the old one would show nothing more."""
    return lambda *flags: cli("score", "release", "--no-write", "--json", *flags).json["cases"][0]
