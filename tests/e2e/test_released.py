"""Every released stream converts to what its release made of it. See tests/streams/README."""

import pytest

from harness import sprof
from released import NAMES, STREAMS, commands, outcome, released_outcomes
from stream import SCHEMA, kind_of, parse


@pytest.mark.parametrize("name", NAMES)
def test_the_output_is_that_of_the_release(name):
    released = released_outcomes()
    assert [command for command in commands(name) if outcome(command) != released[command]] == []


def test_no_stream_or_command_was_dropped():
    assert set(released_outcomes()) == {command for name in NAMES for command in commands(name)}


def kinds_in(text):
    return set(map(kind_of, parse(text)))


def test_every_type_of_record_is_stored_and_survives_a_copy():
    stored = set()
    for path in STREAMS.glob("v1-*.jsonl"):
        result = sprof("convert", "-f", "jsonl", path)
        assert kinds_in(result.stdout) >= kinds_in(path.read_text()) - {"heartbeat"}, path.name
        stored |= kinds_in(path.read_text())
    assert stored == {kind for kind, rules in SCHEMA["$defs"].items() if "properties" in rules}
