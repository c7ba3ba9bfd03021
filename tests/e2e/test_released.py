"""Every released stream converts to what its release made of it. See tests/streams/README."""

import pytest

from released import NAMES, commands, outcome, released_outcomes


@pytest.mark.parametrize("name", NAMES)
def test_the_output_is_that_of_the_release(name):
    released = released_outcomes()
    assert [command for command in commands(name) if outcome(command) != released[command]] == []


def test_no_stream_or_command_was_dropped():
    assert set(released_outcomes()) == {command for name in NAMES for command in commands(name)}
