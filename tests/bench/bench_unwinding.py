"""The share of stacks that reach the root, in real programs as they are distributed."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import Row

from harness import TARGETS, TOOL_PATH, sprof
from stream import Stream
from test_unwinding import is_unseen, is_whole

SECONDS = 2
TARGET = 0.99

SQL = """create table t as
         with recursive n(i) as (select 1 union all select i + 1 from n limit 300000)
         select i, hex(randomblob(16)) s from n; create index x on t(s);
         select count(*) from t a join t b on a.s = b.s where a.s like '%1%' group by a.i % 7;"""
JAVA = """public class Busy {
    public static void main(String[] arguments) {
        var map = new java.util.TreeMap<String, Integer>();
        for (int i = 0;; i++) map.put(Integer.toString(i % 100000), i);
    }
}"""


def commands(folder):
    (folder / "Busy.java").write_text(JAVA)
    return [
        ["xz", "-T2", "-9", "-c", "/dev/urandom"],
        ["sqlite3", ":memory:", SQL],
        ["perl", "-e", "$h{$_ % 5000} = sprintf('%g', $_) =~ s/1/2/r for 1 .. 1e9"],
        ["bash", "-c", "while x=$(echo $RANDOM); do x=${x//1/2}; done"],
        [sys.executable, "-c", "import json, zlib\nwhile 1: zlib.crc32(json.dumps([1]).encode())"],
        ["g++", "-O2", "-c", "-o", folder / "out.o", TARGETS / "names.cc"],
        ["openssl", "speed", "-bytes", "1024", "-seconds", "1", "-evp", "aes-128-gcm", "rsa2048"],
        ["node", TARGETS / "hot.js", "1500"],
        ["go", "vet", TARGETS / "unwinding.go"],
        ["rustc", "-O", "-o", folder / "out", TARGETS / "names.rs"],
        ["java", "-XX:+PreserveFramePointer", folder / "Busy.java"],
    ]


def run():
    with tempfile.TemporaryDirectory() as folder:
        for name, *arguments in commands(Path(folder)):
            program = shutil.which(name, path=TOOL_PATH)
            if not program:
                continue
            output = Path(folder) / "profile.jsonl"
            sprof("-d", SECONDS, "--frames", "native", "-o", output, "--", program, *arguments,
                  capture_output=False, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            recorded = Stream.load(output)
            unseen = recorded.share(is_unseen)
            share = recorded.share(is_whole) / (1 - unseen)
            yield Row(f"Stacks that reach the root: {Path(name).name}",
                      f"{share:.2%}; {unseen:.2%} of the time has no stack",
                      f"at least {TARGET:.0%}", share >= TARGET)
