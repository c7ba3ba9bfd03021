"""The reader's limits, and the memory that streams within them take."""

import json
import os
import re
import subprocess

import pytest

from harness import SPROF, build_target, sprof
from oversized import KIB, OVERSIZED, deep, with_unknown_key, write_oversized
from profiles import report

MOST_KIB = 100 * KIB
# AddressSanitizer would hold on to what is freed.
ENV = {**os.environ, "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"}


def peak_kib(*arguments):
    output = subprocess.run([build_target("usage.c"), SPROF, *arguments], capture_output=True,
                            text=True, stdin=subprocess.DEVNULL, check=True, env=ENV).stderr
    return int(re.search(r"peak_kib\D+(\d+)", output)[1])


@pytest.mark.parametrize("limit", OVERSIZED)
def test_a_stream_beyond_a_limit_is_refused(tmp_path, limit):
    path = write_oversized(limit, tmp_path)
    said = sprof("report", "--tree", path, status=1).stderr
    assert re.search(rf"oversized.jsonl.gz:\d+: .*{limit}.*the limit", said)


@pytest.mark.parametrize("options", ["--tree", "-f flat", "-f collapsed", "-f csv", "-f svg"])
def test_a_name_in_every_frame_of_a_stack_is_not_held_for_each(tmp_path, options):
    path = tmp_path / "deep.jsonl"
    path.write_text(deep(8 * KIB, 15_000))
    assert peak_kib("report", *options.split(), "-o", "/dev/null", path) < MOST_KIB


def test_punctuation_in_strings_is_no_value():
    assert "1 sample" in report(with_unknown_key(json.dumps('\\",{[' * 2_000_000)))
