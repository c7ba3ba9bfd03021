"""Writes small streams of every shape into a folder, for the fuzzer to start from."""

import gzip
import json
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))

from builder import Builder, with_every_record  # noqa: E402


def main(folder):
    folder.mkdir(exist_ok=True)
    small = Builder(raw=True)
    small.sample(["leaf", "main"], 3)
    text = small.text()
    seeds = {
        "small": text.encode(),
        "every-record": with_every_record().text().encode(),
        "cpython": (TESTS / "streams/cpython-3.15.jsonl").read_bytes(),
        "gzip": gzip.compress(text.encode(), compresslevel=0, mtime=0),
        "utf-16": text.encode("utf-16"),
        "pretty": json.dumps([json.loads(line) for line in small.lines], indent=1).encode(),
        "killed": ("stray\r\n" + text[:-300] + text).encode(),
    }
    for name, content in seeds.items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
