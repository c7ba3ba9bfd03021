"""What a released sprof printed for each stream of tests/streams/, as digests in outputs.txt.

Run as a program, it adds the lines that outputs.txt lacks, from the sprof that $SPROF names.
"""

import gzip
import hashlib
import json
import os
import re

from harness import SOURCE, sprof
from profiles import STACK_FORMATS, page_data

STREAMS = SOURCE / "tests" / "streams"
OUTPUTS = STREAMS / "outputs.txt"
NAMES = sorted(path.name for path in STREAMS.glob("*.jsonl"))

VIEWS = ["", "--split-threads --lines", "--state running --from 50ms --to 150ms", "--metric rss"]
HEAP_VIEWS = ["", "--metric live --split-threads --lines", "--metric alloc --from 50ms --to 150ms",
              "--metric rss"]
REPORTS = ["report --tree", "report --callers load", "report --callers main", "report --limit 2",
           "report --diff v1-wall.jsonl", "report --diff v1-heap.jsonl",
           "convert -f html --diff v1-wall.jsonl"]


def commands(name):
    """Some are refused for some streams. The refusal is then the output."""
    writers = ["report", *(f"convert -f {each}" for each in [*STACK_FORMATS, "html"])]
    views = HEAP_VIEWS if "heap" in name else VIEWS
    return [" ".join([*command.split(), name])
            for command in [*(f"{writer} {view}" for writer in writers for view in views),
                            *REPORTS]]


def profile_of(recording):
    """Without the page's titles and colours, or totals of zero, whose kinds grow in number."""
    recording.pop("languages", None)
    about = recording["about"]
    about["stats"] = {kind: total for kind, total in about["stats"].items() if total}
    return recording


def comparable(command, output):
    """Without what may change between releases: compression, the page's code, the version, and
    keys that were added to flat rows."""
    if "-f flat" in command:
        return re.sub(rb',"own_func":.*?"own_line":\d+', b"", output)
    if output and "-f pprof" in command:
        return gzip.decompress(output)
    if output and "-f html" in command:
        return json.dumps(list(map(profile_of, page_data(output))), sort_keys=True).encode()
    return re.sub(rb'"exporter":"sprof@[^"]*"', b'"exporter":"sprof"', output)


def outcome(command):
    """The exit status, and a digest of the output and the messages."""
    result = sprof(*command.split(), status=None, text=False, cwd=STREAMS,
                   env={**os.environ, "COLUMNS": "", "LC_ALL": "C.UTF-8", "TZ": "UTC"})
    digest = hashlib.sha256(comparable(command, result.stdout) + b"\0" + result.stderr)
    return f"{result.returncode} {digest.hexdigest()[:16]}"


def released_outcomes():
    lines = (line.split(" ", 2) for line in OUTPUTS.read_text().splitlines())
    return {command: f"{status} {digest}" for status, digest, command in lines}


if __name__ == "__main__":
    with OUTPUTS.open("a") as file:
        known = released_outcomes()
        for command in (each for name in NAMES for each in commands(name) if each not in known):
            print(outcome(command), command, file=file)
