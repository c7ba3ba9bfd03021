"""Recording straight to a format."""

import gzip
import json
import os

import pytest

from harness import SPROF, sprof, wait_for
from live import state_of
from profiles import STACK_FORMATS, message, rows


@pytest.fixture
def nap(spawn):
    """The arguments to record 100 ms of a sleep."""
    pid = spawn("sleep", 1000).pid
    wait_for(lambda: state_of(pid) == "S")
    return "-d", 0.1, "--pid", pid


@pytest.mark.parametrize("name", STACK_FORMATS[1:])
def test_a_recording_feeds_every_format(name, nap):
    output = sprof("-f", name, "--state", "waiting", *nap, text=False).stdout
    assert any("nanosleep" in names[0] for _, names, _ in rows(name, output))


def test_a_range_of_a_recording_is_exact(nap):
    result = sprof("-f", "csv", "--from", "20ms", "--to", "50ms", *nap, text=False)
    assert sum(amount for *_, amount in rows("csv", result.stdout)) == pytest.approx(30, abs=1)
    assert b"rounded" not in result.stderr


def test_labels_reach_flat_rows_and_pprof(nap):
    options = "--label", "service=checkout", *nap
    row = json.loads(sprof("-f", "flat", *options).stdout.splitlines()[0])
    assert row["labels"] == {"service": "checkout"}
    profile = message(gzip.decompress(sprof("-f", "pprof", *options, text=False).stdout))
    strings = profile[6]
    for sample in map(message, profile[2]):
        labels = {strings[label[1][0]]: strings[label[2][0]] for label in map(message, sample[3])}
        assert labels[b"service"] == b"checkout"


def test_rotation_makes_dated_folders_and_whole_files(spawn, tmp_path):
    process = spawn(SPROF, "--rotate", "50ms", "-o", tmp_path / "%Y/p.pb.gz", "--", "cat")
    wait_for(lambda: len(list(tmp_path.glob("2*/p*.pb.gz"))) >= 3)
    process.stdin.close()
    assert process.wait() == 0
    assert sum(bool(rows("pprof", path.read_bytes())) for path in tmp_path.glob("*/*")) >= 3


def test_rotated_summaries_follow_one_another(spawn):
    process = spawn(SPROF, "--rotate", "50ms", "--", "cat")
    headings = 0
    while headings < 3:
        line = process.stdout.readline()
        assert line
        headings += line == "cat\n"


@pytest.mark.parametrize("options, remedy", [
    ("--rotate 1 -f pprof", "-o 'prof-%Y"), ("--rotate 1 -f csv", "a file of its own"),
    ("--rotate 1 --from 1", "sprof convert"), ("--jsonl --thread 1", "give --thread to"),
    ("--metric rss", "--memory"), ("--metric live", "--mode heap"),
    ("--mode cpu --state waiting", "--mode wall"),
])
def test_what_cannot_work_is_refused_before_the_command_starts(tmp_path, options, remedy):
    assert remedy in sprof(*options.split(), "--", "touch", tmp_path / "ran", status=2).stderr
    assert not os.listdir(tmp_path)
