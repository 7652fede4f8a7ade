"""A program written against a release keeps working: what it offered may grow, and never shrinks."""

import pytest

from tests.released.declared import PROGRAMS, SERVERS, command_facts, help_facts, tool_facts
from tests.released.release import RELEASES
from tests.released.user import User
from tests.released.workday import Workday


@pytest.mark.timeout(600)
def test_nothing_that_was_released_has_gone(tmp_path):
    promised = set().union(*(release.facts() for release in RELEASES))
    assert promised
    user = User(tmp_path)
    day = Workday(user)
    day.play()
    facts = day.facts.union(*(command_facts(user, program) for program in PROGRAMS))
    with_help = {fact.partition(" --help: ")[0] for fact in promised if " --help: " in fact}
    facts.update(*(help_facts(user, command) for command in with_help))
    with user.serve():
        facts.update(*(tool_facts(user, server) for server in SERVERS))

    gone = sorted(promised - facts)
    assert not gone, "no longer true:\n" + "\n".join(gone)
