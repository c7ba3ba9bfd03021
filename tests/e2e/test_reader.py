"""The stream reader, seen through `sprof convert -f jsonl`."""

import gzip
import itertools
import json
import re
import socket
import subprocess
import zlib

import jsonschema
import pytest

from builder import Builder, with_every_record
from harness import SOURCE, SPROF, conda_python, sprof
from stream import SCHEMA, Stream, parse, runs

STREAMS = SOURCE / "tests" / "streams"
TEXT = with_every_record().text()
LINES = TEXT.splitlines(keepends=True)
RECORDS = parse(TEXT)


def convert(content, *paths, status=0):
    """Returns standard output and standard error."""
    content = content.encode() if isinstance(content, str) else content
    result = sprof("convert", "-f", "jsonl", *paths, input=content, text=False, status=status)
    return result.stdout.decode(), result.stderr.decode()


def dumped(records, **options):
    return "".join(json.dumps(record, **options) + "\n" for record in records)


def edited(old, new):
    """The stream with one change, and the number of the changed line."""
    return TEXT.replace(old, new, 1), TEXT[:TEXT.index(old)].count("\n") + 1


def unfinished_gzip(text):
    packer = zlib.compressobj(wbits=31)
    return packer.compress(text.encode()) + packer.flush(zlib.Z_SYNC_FLUSH)


def windows_of(*counts, **options):
    run = Builder(**options)
    for count in counts:
        run.sample([f"f{count}", "main"], count)
        run.window()
    run.end()
    return run


def totals(text):
    return [(run.count(), run.end["reason"]) for run in runs(text)]


@pytest.fixture(scope="module")
def expected():
    return convert(TEXT)


def contents(run):
    """All that a run says, apart from its ids of strings."""
    lists = run.samples, run.raw, run.levels, run.growth, run.allocations, run.frees, run.locks
    items = [{**vars(item), "frames": None} for item in itertools.chain(*lists)]
    frames = [{key: value for key, value in frame.items() if not key.endswith("_str_id")}
              for frame in run.frames.values()]
    records = [{**record, "seq": 0} for record in (run.meta, run.stats, *run.errors, run.end)]
    return items, frames, records, run.threads, run.processes, run.windows


def test_a_copy_holds_the_same(expected):
    assert contents(Stream(expected[0])) == contents(Stream(TEXT))
    assert convert(expected[0])[0] == expected[0]


UNESCAPED = dumped(RECORDS, ensure_ascii=False)
SAVED_AS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + TEXT,
    "blank lines": "\n" + TEXT.replace("\n", "\n \t\n\n"),
    "no last newline": TEXT[:-1],
    "powershell": UNESCAPED.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian, unmarked": UNESCAPED.encode("utf-16-be"),
    "utf-16 big-endian, marked": ("\ufeff" + UNESCAPED).encode("utf-16-be"),
    "utf-16 little-endian, unmarked": UNESCAPED.encode("utf-16-le"),
    "utf-16 files joined": LINES[0].encode("utf-16") + "".join(LINES[1:]).encode("utf-16"),
    "utf-16 of odd length": UNESCAPED.encode("utf-16") + b"\n",
    "utf-16 ending in half a pair": (UNESCAPED + "\U0001f40d").encode("utf-16")[:-2],
    "keys sorted": dumped(RECORDS, sort_keys=True),
    "pretty": dumped(RECORDS, indent=2),
    "pretty, sorted, crlf": dumped(RECORDS, indent="\t", sort_keys=True).replace("\n", "\r\n"),
    "one array": json.dumps(RECORDS, indent=2),
    "numbers as reals": re.sub(r'("count":\d+)', r"\1.0", TEXT),
    "unknown keys and nulls": TEXT.replace('"tid":', '"new":[{}],"exit_code":null,"tid":'),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip members": gzip.compress(TEXT[:999].encode()) + gzip.compress(TEXT[999:].encode()),
    "gzip with an empty member": gzip.compress(b"") + gzip.compress(TEXT.encode()),
    "gzip, then plain text": gzip.compress(TEXT[:999].encode()) + TEXT[999:].encode(),
    "gzip padded with zeros": gzip.compress(TEXT.encode()) + bytes(512),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_files_as_people_save_them(how, expected):
    assert convert(SAVED_AS[how]) == expected


def convert_bytewise(spawn, content):
    """Like convert, but each read gets one byte: a packet socket keeps the writes apart."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            process = spawn(SPROF, "convert", "-f", "jsonl", stdin=theirs, stderr=subprocess.PIPE)
        for byte in content:
            ours.send(bytes([byte]))
    return process.communicate()


@pytest.mark.parametrize("how", [how for how in SAVED_AS if re.search("gzip|utf-16", how)])
def test_input_that_comes_a_byte_at_a_time(how, expected, spawn):
    assert convert_bytewise(spawn, SAVED_AS[how]) == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_lone_surrogate_in_utf16_is_replaced(encoding, expected, spawn):
    name = "\ud83d-\udc0d\ud83d\U0001f40d\u6f22"
    content = UNESCAPED.replace('"grow"', f'"{name}"').encode(encoding, "surrogatepass")
    for output, warnings in convert(content), convert_bytewise(spawn, content):
        assert "\ufffd-\ufffd\ufffd\U0001f40d\u6f22" in Stream(output).strings.values()
        assert warnings == expected[1]


@pytest.mark.parametrize("content, warning", [
    (SAVED_AS["gzip"] + b"garbage", "skipped 1 stray line"),
    (SAVED_AS["gzip"][:-3], "the gzip data is truncated"),
    (SAVED_AS["gzip"] + SAVED_AS["gzip"][:5], "the gzip data is truncated"),
], ids=["garbage", "cut trailer", "cut header"])
def test_a_flaw_after_the_gzip_data_is_only_a_warning(content, warning, expected):
    output, warnings = convert(content)
    assert output == expected[0] and warning in warnings


@pytest.mark.parametrize("save", [unfinished_gzip, lambda text: text.encode("utf-16")],
                         ids=["gzip", "utf-16"])
def test_a_window_is_passed_on_while_the_pipe_is_open(save, spawn):
    process = spawn(SPROF, "convert", "-f", "jsonl", text=False)
    process.stdin.write(save(TEXT[:TEXT.index("\n", TEXT.index('{"type":"stats"')) + 1]))
    process.stdin.flush()
    assert any(b'"type":"stats"' in line for line in process.stdout)


def test_unknown_types_and_kinds_are_ignored(expected):
    new = [{**RECORDS[0], "type": "weather"}, {**RECORDS[0], "type": "agg", "kind": "moon"}]
    records = RECORDS[:1] + new + RECORDS[1:]
    assert convert(dumped({**record, "seq": seq} for seq, record in enumerate(records))) == expected


def test_stray_lines_are_counted(expected):
    strays = [b"hello\n", b"{'python': 1}\n", b'{"type":"error","message":"a log"}\n', b"{\n",
              b"[INFO] \xff\xfe\n", b"42\n", b"no newline, then "]
    pairs = itertools.zip_longest(strays, map(str.encode, LINES), fillvalue=b"")
    output, warnings = convert(b"".join(itertools.chain(*pairs)))
    assert output == expected[0]
    assert "standard input:1: skipped 7 stray lines" in warnings


@pytest.mark.parametrize("save", [str, unfinished_gzip])
def test_a_killed_run_gives_its_whole_windows(save):
    text = windows_of(1, 20, 300, raw=True).text()
    third = text.index('"f300"')
    for end, samples in [(third, 21), (text.index('{"type":"agg"', third), 21),
                         (text.index('{"type":"stats"', third), 321), (len(text) - 9, 321)]:
        output, warnings = convert(save(text[:end]))
        assert totals(output) == [(samples, "cut_short")] and "cut short" in warnings


def test_half_of_a_large_window_is_not_counted():
    run = Builder()
    for number in range(300):
        run.sample([f"f{number}"])
    text = run.text()
    assert totals(convert(text[:text.rindex('"scope":"window"')])[0]) == [(0, "cut_short")]


@pytest.mark.parametrize("killed, whole", [(str.encode, str.encode),
                                           (unfinished_gzip, lambda s: gzip.compress(s.encode()))])
def test_a_run_appended_to_a_killed_one(killed, whole):
    text = windows_of(1, 20).text()
    output, _ = convert(killed(text[:text.index('"f20"')]) + whole(windows_of(300).text()))
    assert totals(output) == [(1, "cut_short"), (300, "exited")]


def test_runs_merge_however_they_come(tmp_path):
    one, two = windows_of(1, 2), windows_of(30, 40, interval=500)
    mixed = "".join(itertools.chain(*itertools.zip_longest(one.lines, two.lines, fillvalue="")))
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(gzip.compress("".join(one.lines[:9]).encode()))
    second.write_text("".join(one.lines[9:]))
    for arguments in [one.text() + two.text()], [mixed], [two.text(), first, second, "-"]:
        output, warnings = convert(*arguments)
        assert (totals(output), warnings) == ([(3, "exited"), (70, "exited")], "")


def test_different_modes_are_refused_by_name(tmp_path):
    paths = [windows_of(1, mode=mode).save(tmp_path / f"{mode}.jsonl") for mode in ("wall", "cpu")]
    assert re.search(r"cpu.jsonl:1: .*cpu run.*wall run in .*wall.jsonl",
                     convert("", *paths, status=1)[1])


def test_edits_are_read_with_a_warning():
    run = windows_of(1, 20, raw=True)
    assert "counts again" in convert(run.text() * 2)[1]
    output, warnings = convert("".join(line for line in run.lines if '"type":"stats"' not in line))
    assert len(Stream(output).raw) == 2 and "lacks 2 records" in warnings
    output, warnings = convert("".join(
        line for line in run.lines if '"window","start_usec":0' not in line))
    assert Stream(output).count() == 20 and "samples_total is 21" in warnings


FAULTS = {
    "string": ('"func_str_id":1', '"func_str_id":77', "undefined id 77"),
    "frame": ('"frame_ids":[1', '"frame_ids":[77', "undefined id 77"),
    "stack": ('"stack_id":1,"state"', '"stack_id":77,"state"', "undefined id 77"),
    "allocation": ('"free","alloc_id":1', '"free","alloc_id":77', "undefined id 77"),
    "redefined": ('"str_id":2,', '"str_id":1,', "defined again"),
    "wrong type": ('"count":2', '"count":"2"', '"count" must be a number, not a string'),
    "wrong item": ('"entries":[', '"entries":[1,', "must hold objects"),
    "missing": ('"count":2', '"other":2', '"count" is missing'),
    "negative": ('"count":2', '"count":-2', '"count" is -2'),
    "fraction": ('"count":2', '"count":2.5', '"count" is 2.5'),
    "beyond 2^53": ('"count":2', f'"count":{2**53}', f'"count" is {2**53}'),
    "beyond 2^64": ('"count":2', f'"count":{2**64}', "too big"),
    "sum": ('"count":2', f'"count":{2**52}', "overflows"),
    "state": ('"running"', '"dozing"', "dozing"),
    "interval": ('"sample_interval_usec":1000', '"sample_interval_usec":0', "is 0"),
    "newer": ('"v":1', '"v":2', "version 2"),
    "syntax": ('"count":2', '"count"::2', "bad JSON"),
    "nesting": ('"count":2', '"count":' + "[" * 100_000, "limit of 2048"),
    "size": ('"grow"', '"' + "x" * 2**24 + '"', "limit of 16 MiB"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_named_with_file_and_line(fault, tmp_path):
    old, new, cause = FAULTS[fault]
    text, line = edited(old, new)
    bad, kept = tmp_path / "bad.jsonl", tmp_path / "kept"
    bad.write_text(text)
    kept.write_text("as it was")
    message = convert("", bad, "-o", kept, status=1)[1].splitlines()[-1]
    assert message.startswith(f"sprof: {bad}:{line}: ") and cause in message
    assert kept.read_text() == "as it was" and len(list(tmp_path.iterdir())) == 2


def test_lines_are_counted_in_a_pretty_file():
    text = dumped(RECORDS, indent=2).replace('"count": 2', '"count": ?')
    line = text[:text.index("?")].count("\n") + 1
    assert f"standard input:{line}: bad JSON" in convert(text, status=1)[1]


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"), (b"main;f 3\n", "not an sprof profile"), (b'{"a":1}', "not an sprof profile"),
    (bytes(range(256)), "not an sprof profile"), ("".join(LINES[1:]), "no meta record"),
    (dumped([{**RECORDS[0], "type": "weather"}]), "not an sprof profile"),
    (TEXT + LINES[1], "follows the end"), (SAVED_AS["gzip"][:-8] + bytes(8), "damaged"),
], ids=range(8))
def test_what_is_no_profile(content, cause):
    assert re.search(rf"standard input:\d+: .*{cause}", convert(content, status=1)[1])


def test_endless_input_is_refused(spawn):
    assert "limit" in convert("", "/dev/zero", status=1)[1]
    refusal = sprof("convert", "-f", "jsonl", stdin=spawn("yes", "chatter " * 9).stdout, status=1)
    assert "not an sprof profile" in refusal.stderr


def test_long_names_are_written_in_records_that_can_be_read():
    run = Builder()
    for number in range(200):
        run.sample([f"{number}" + "x" * 10_000])
    output, _ = convert(run.text())
    assert max(map(len, output.splitlines())) <= 2**20 and Stream(output).count() == 200


@pytest.mark.parametrize("name, metric, amount", [
    ("v1-wall.jsonl", "rss", 6_631_424), ("v1-heap.jsonl", "live", 8_391_424)])
def test_stored_streams_of_version_1_open_whole(name, metric, amount):
    output, warnings = convert("", STREAMS / name)
    originals = runs((STREAMS / name).read_text())
    assert (list(map(contents, runs(output))), warnings) == (list(map(contents, originals)), "")
    lines = sprof("convert", "-f", "collapsed", "--metric", metric, STREAMS / name).stdout
    assert sum(map(int, re.findall(r";load\b.* (\d+)$", lines, re.M))) == amount


def self_by_function(run):
    own = {}
    for frame_id, (count, _) in run.frame_totals.items():
        name = run.frames[frame_id]["func"]
        own[name] = own.get(name, 0) + count
    return {name: count for name, count in own.items() if count}


def test_the_minimal_stream():
    head = {"v": 1, "run_id": "0" * 32}
    output, warnings = convert(dumped({**head, **record} for record in [
        {"type": "meta", "sample_interval_usec": 1000},
        {"type": "str_def", "defs": [{"str_id": 1, "value": "f"}, {"str_id": 9, "value": "a.py"}]},
        {"type": "frame_def",
         "defs": [{"frame_id": 5, "func_str_id": 1, "path_str_id": 9, "line": 3}]},
        {"type": "agg", "kind": "frame", "scope": "final", "samples_total": 4,
         "entries": [{"frame_id": 5, "self": 4, "cumulative": 4}]},
        {"type": "end", "samples_total": 4}]))
    assert (self_by_function(Stream(output)), warnings) == ({"f": 4}, "")


def test_the_stored_output_of_cpython():
    output, warnings = convert("", STREAMS / "cpython-3.15.jsonl")
    assert (self_by_function(Stream(output)), warnings) == ({"spin": 300, "<module>": 101}, "")


def test_a_file_name_that_python_could_not_decode():
    text = (STREAMS / "cpython-3.15.jsonl").read_text().replace("app.py", r"\udcff\ud83d\udc0d.py")
    assert "/srv/app/\ufffd\U0001f40d.py" in Stream(convert(text)[0]).strings.values()


def test_what_cpython_writes_today(tmp_path):
    (tmp_path / "nap.py").write_text("import time\ndef nap():\n    time.sleep(0.5)\nnap()\n")
    subprocess.run([conda_python("3.15"), "-m", "profiling.sampling", "run", "--jsonl",
                    "-o", "nap.jsonl", "nap.py"], cwd=tmp_path, check=True)
    run = Stream(convert("", tmp_path / "nap.jsonl")[0])
    original = parse((tmp_path / "nap.jsonl").read_text())
    assert run.end["samples_total"] == original[-1]["samples_total"]
    assert self_by_function(run)["nap"] > 0


def test_the_public_schema_allows_additions_and_nothing_wrong():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for record in RECORDS:
        validator.validate({**record, "new": 1})
    validator.validate({**RECORDS[0], "type": "agg", "kind": "moon"})
    for fault in "wrong type", "missing", "negative", "state", "newer", "beyond 2^53":
        assert not all(map(validator.is_valid, parse(edited(*FAULTS[fault][:2])[0])))


def test_a_key_has_one_type_in_all_records():
    types = {}

    def note(pairs):
        for key, value in pairs:
            assert types.setdefault(key, type(value)) is type(value), key

    for line in convert(TEXT)[0].splitlines():
        json.loads(line, object_pairs_hook=note)
    assert types["samples"] is list


def test_the_manual_names_every_key_and_its_example_is_valid():
    manual = (SOURCE / "man/sprof-jsonl.5").read_text()
    keys = set(re.findall(r'"(\w+)":', TEXT)) - {"service"}
    keys |= set(re.findall(r'= "(\w+)"', (SOURCE / "src/model/stats.c").read_text()))
    assert keys <= set(re.findall(r"\w+", manual))

    example = re.search(r"^\.EX\n(.*?)^\.EE", manual, re.M | re.S)[1].replace("\n  ", "")
    records = [{**record, "v": 1, "run_id": "0" * 32} for record in parse(example)]
    assert Stream(records).count() == 50
