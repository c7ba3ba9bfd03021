"""--metric leaked, and the summary's stacks whose live bytes keep rising."""

import heapq
import itertools
import math
import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from builder import Builder
from harness import build_target, sprof
from profiles import BYTE_FORMATS, MIB, START_USEC, convert, leaves, report, table

SECOND = 1_000_000
INTERVAL = 512 * 1024
TITLE = "Live bytes that keep rising"
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def block(born, freed, name, size=MIB, weight=None, at_exit=False, line=1, **where):
    """Times are in seconds. `freed` is None for a block that stays."""
    return {"born": round(born * SECOND), "at_exit": at_exit,
            "freed": math.inf if freed is None else round(freed * SECOND),
            "what": {"stack": [{"func": name, "line": line}, "main"], "size": size,
                     "weight": weight, **where}}


def recording(blocks, seconds, runs=1, restate=list, **meta):
    """The runs of a rotated recording, each as text. `restate` orders the carried blocks."""
    blocks, texts = sorted(blocks, key=lambda each: each["born"]), []
    bounds = [round(seconds * SECOND * number / runs) for number in range(runs + 1)]
    for start, end in itertools.pairwise(bounds):
        run, frees = Builder("heap", start_unix_usec=START_USEC + start, **meta), []

        def free_until(usec):
            while frees and frees[0][0] < usec:
                freed, alloc_id, at_exit = heapq.heappop(frees)
                run.free(freed - start, alloc_id, at_exit)

        carried = restate(each for each in blocks if each["born"] < start <= each["freed"])
        for each in carried + [each for each in blocks if start <= each["born"] < end]:
            free_until(each["born"])
            alloc_id = run.alloc(max(each["born"] - start, 0), carried=each["born"] < start,
                                 **each["what"])
            heapq.heappush(frees, (each["freed"], alloc_id, each["at_exit"]))
        free_until(end)
        run.window(end - start)
        run.end("exited" if end == bounds[-1] else "rotated")
        texts.append(run.text())
    return texts


def stream(*arguments, **options):
    return "".join(recording(*arguments, **options))


def leaked(text, *options, name="collapsed"):
    return dict(leaves(text, name, "--metric", "leaked", *options))


SERVICE = [block(0.1, None, "cache", 64 * MIB), block(1.2, None, "leak", 2 * MIB),
           block(1.5, 3.5, "slow_request", 4 * MIB), block(1.6, 1.7, "request", 8 * MIB),
           block(1.7, 1.8, "child", 16 * MIB, at_exit=True, pid=200),
           block(2.5, None, "leak", MIB), block(3.9, None, "late", 32 * MIB)]


@pytest.mark.parametrize("runs", [1, 7])
@pytest.mark.parametrize("options, expected", [
    ("", {"cache": 64, "leak": 3, "child": 16, "late": 32}),
    ("--from 1", {"leak": 3, "child": 16, "late": 32}),
    ("--from 1 --to 2", {"leak": 2, "child": 16}),
    ("--from 1.2 --to 1.7", {"leak": 2}),
    ("--to 1", {"cache": 64}),
    ("--from 1 --process 200", {"child": 16}),
    ("--from 1 --ignore late|child", {"leak": 3}),
    ("--from 5", {}),
])
def test_counts_what_the_range_allocated_and_the_recording_kept(runs, options, expected):
    assert leaked(stream(SERVICE, 4, runs), *options.split()) == {
        name: size * MIB for name, size in expected.items()}


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_every_format_has_it(name):
    assert leaked(stream(SERVICE, 4, 3), "--from", 1, "--to", 2, name=name) == {
        "leak": 2 * MIB, "child": 16 * MIB}


def test_the_picture_and_the_summary_have_it():
    text, options = stream(SERVICE, 4, 3), ["--metric", "leaked", "--from", 1, "--to", 2]
    picture = " ".join(ElementTree.fromstring(convert(text, "svg", *options).stdout).itertext())
    assert "18.0 MiB" in picture and "leak" in picture and "request" not in picture
    summary = report(text, *options)
    assert "live 70.0 MiB, alloc 30.0 MiB, leaked 18.0 MiB" in summary
    rows = table(summary, "Allocated, and still live at the end of the recording: 18.0 MiB")
    assert [(row[4], row[2]) for row in rows[:2]] == [("child", "16.0 MiB"), ("leak", "2.00 MiB")]


def test_live_still_counts_from_before_the_range():
    assert leaves(stream(SERVICE, 4, 3), "collapsed", "--metric", "live", "--from", 1)["cache"] \
        == 64 * MIB


def test_what_came_before_the_first_run_that_is_read_is_no_leak():
    assert leaked("".join(recording(SERVICE, 4, 4)[2:])) == {"leak": MIB, "late": 32 * MIB}


def test_separate_recordings_each_add_their_own():
    both = stream(SERVICE[:2], 4, 2) + stream(SERVICE[:2], 4, 3, pid=300)
    assert leaked(both, "--from", 1) == {"leak": 4 * MIB}


def random_blocks(dice, sizes):
    for _ in range(600):
        born = dice.uniform(0, 4)
        yield block(born, dice.choice([None, born + dice.expovariate(1)]), f"f{dice.randrange(3)}",
                    dice.choice(sizes), at_exit=dice.random() < 0.1, tid=dice.randrange(100, 102))


def shuffled(blocks):
    blocks = list(blocks)
    random.Random(1).shuffle(blocks)
    return blocks


@pytest.mark.parametrize("sizes, restate", [([MIB], list), (range(1, 1 << 30), shuffled)],
                         ids=["alike, in order", "different, in any order"])
def test_blocks_keep_their_ages_through_rotation(sizes, restate):
    blocks, expected = list(random_blocks(random.Random(2), sizes)), Counter()
    for each in blocks:
        if 1.1 * SECOND <= each["born"] < 2.3 * SECOND and (
                each["at_exit"] or each["freed"] >= 4 * SECOND):
            expected[each["what"]["stack"][0]["func"]] += each["what"]["size"]
    text, options = stream(blocks, 4, 9, restate), ["--from", 1.1, "--to", 2.3]
    assert leaked(text, *options) == expected
    assert not convert(text, "csv", "--metric", "leaked", *options).stderr


def test_says_when_a_rotation_lost_the_order():
    text = stream(random_blocks(random.Random(2), [MIB]), 4, 9, shuffled)
    assert "is an estimate" in convert(text, "csv", "--metric", "leaked", "--from", 1).stderr
    assert not convert(text, "csv", "--metric", "leaked").stderr


def test_a_block_keeps_its_age_when_its_frame_gets_a_name():
    first, second = recording([block(0.2, None, "unnamed"), block(0.7, None, "unnamed")], 2, 2)
    assert leaked(first + second.replace("unnamed", "named"), "--from", 0.5) == {"named": MIB}


def test_the_rest_of_a_mapping_is_as_old_as_the_whole():
    def part(usec, name, mib):
        return run.alloc(usec, [name], mib * MIB, allocator="mmap", carried=True)

    run = Builder("heap")
    old = run.alloc(100_000, ["old"], 8 * MIB, allocator="mmap")
    new = run.alloc(400_000, ["new"], 8 * MIB, allocator="mmap")
    run.free(500_000, old)
    part(500_000, "old", 7)
    run.free(800_000, new)
    part(800_000, "new", 1)
    part(800_000, "new", 4)
    run.end("rotated")
    first = run.text()
    assert leaked(first, "--from", 0.3, "--to", 0.6) == {"new": 5 * MIB}

    run = Builder("heap", start_unix_usec=START_USEC + SECOND)
    ids = [part(0, "old", 7), part(0, "new", 1), part(0, "new", 4)]
    run.free(0, ids[2])
    part(0, "new", 2)
    assert leaked(first + run.text(), "--from", 0.3, "--to", 0.6) == {"new": 3 * MIB}
    assert leaked(first + run.text(), "--from", 0.45) == {}


def test_a_gate_fails_on_a_new_leak_and_passes_with_none(tmp_path):
    def gate(blocks, *options, status):
        return sprof("report", "--metric", "leaked", "--from", 1, "--diff", baseline, *options,
                     "--fail-over", 10, input=stream(blocks, 4, 2), status=status)

    tight, baseline = [SERVICE[0], *SERVICE[2:4]], tmp_path / "baseline.jsonl"
    baseline.write_text(stream(tight, 4))
    assert "0 B before, 0 B after" in gate(tight, status=0).stderr
    assert "0 B before, 2.00 MiB after" in gate([*tight, SERVICE[1]], status=3).stderr
    assert "683 KiB/s after" in gate([*tight, SERVICE[1]], "--rates", status=3).stderr
    assert "nothing to compare" in gate(tight, "--focus", "misspelt", status=1).stderr


def test_help_and_messages_name_it():
    assert "leaked" in sprof("report", "--help").stdout
    assert "leaked" in report(Builder("heap"), "--metric", "leaks", status=2)
    assert "leaked" in report(Builder("heap"), "--metric", "samples", status=1)
    assert "--metric leaked needs a recording made with --mode heap" in report(
        Builder(), "--metric", "leaked", status=1)


def test_the_page_has_it(browser, tmp_path):
    (tmp_path / "run.jsonl").write_text(stream(SERVICE, 4, 3))
    sprof("convert", "-o", tmp_path / "run.html", "--metric", "leaked", "--to", 2,
          tmp_path / "run.jsonl")
    browser.open(tmp_path / "run.html")
    assert browser.text("#summary").startswith("82.0 MiB allocated, and still held at the end")
    browser.act("evaluate", "location.hash = 'metric=leaked&range=1-1.65'")
    assert browser.rows()[0][::4] == ("2.00 MiB", "leak")
    assert browser.text("#summary").startswith("2.00 MiB allocated")


def sampled(dice, name, mib_per_second, start, end, freed=lambda born: None, **where):
    """The samples of small blocks that are allocated at this rate."""
    now = start
    while (now := now + dice.expovariate(mib_per_second * MIB / INTERVAL)) < end:
        yield block(now, freed(now), name, 64, INTERVAL, **where)


def innocents(dice, seconds, scale):
    """None of these keeps rising. `scale` is about the MiB that each holds."""
    def site(name, size, start, end, freed=lambda born: None):
        return sampled(dice, name, size * scale / seconds, start * seconds, end * seconds,
                       lambda born: (time := freed(born / seconds)) and time * seconds)

    def sawtooth(period, phase=0):
        return lambda born: ((born + phase) // period + 1) * period - phase

    yield from site("cache", 4, 0, 0.25)
    yield from site("slow_cache", 2, 0, 0.7)
    yield from site("step", 100, 0.6, 0.61)
    yield from site("two_steps", 100, 0.4, 0.41)
    yield from site("two_steps", 100, 0.8, 0.81)
    yield from site("queue", 10, 0, 1, lambda born: born + 0.1)
    yield from site("long_queue", 3, 0, 1, lambda born: born + 0.4)
    yield from site("evicting_cache", 8, 0, 1, lambda born: born + dice.expovariate(8))
    yield from site("churn", 10, 0, 1, lambda born: born + 0.001)
    yield from site("sawtooth", 8, 0, 1, sawtooth(0.13))
    yield from site("two_teeth", 2, 0, 1, sawtooth(0.501))
    yield from site("uneven_teeth", 2, 0, 1, sawtooth(0.71, 0.41))
    yield from site("freed_at_last", 1, 0, 0.99, lambda born: 0.995)
    for _ in range(2 * scale):
        yield block(dice.expovariate(5) * seconds, None, "saturating_cache", 64, INTERVAL)


def rising(text, *options):
    """{leaf function: bytes a second}"""
    summary = report(text, *options)
    rows = table(summary, TITLE) if TITLE in summary else []
    rates = [(row[1], re.fullmatch(r"([\d.]+) (\w+)/([sh])", row[0])) for row in rows
             if len(row) == 3]
    return {name: float(rate[1]) * UNITS[rate[2]] / (1 if rate[3] == "s" else 3600)
            for name, rate in rates}


@pytest.mark.parametrize("seconds, runs, scale", [
    (2, 1, 4), (3, 1, 30), (3, 5, 200), (60, 1, 200), (86_400, 24, 30)])
def test_names_a_leak_and_nothing_beside_it(seconds, runs, scale):
    dice, rate = random.Random(seconds + scale), 200 / seconds
    blocks = list(innocents(dice, seconds, scale))
    assert rising(stream(blocks, seconds, runs)) == {}
    blocks += sampled(dice, "leak", rate, 0, seconds)
    expected = {"leak": pytest.approx(rate * MIB, rel=0.25)}
    assert rising(stream(blocks, seconds, runs)) == expected
    assert rising(stream(blocks, seconds, runs, shuffled)) == expected


def steady(name="leak", count=300, seconds=3, **options):
    return [block(seconds * number / count, None, name, **options) for number in range(count)]


@pytest.mark.parametrize("options", ["", "--metric live", "--metric alloc", "--metric leaked",
                                     "--lines --split-threads", "--from 0.5 --to 2.5"])
def test_the_rate_is_the_same_in_every_view(options):
    assert rising(stream(steady(), 3), *options.split()) == {"leak": 100 * MIB}


def test_a_slow_leak_has_a_rate_by_the_hour():
    assert "3.52 KiB/h" in report(stream(steady(seconds=30_000, size=100), 30_000))


def test_the_advice_shows_the_leak_alone():
    dice = random.Random(3)
    text = stream([*sampled(dice, "cache", 500, 0, 1), *sampled(dice, "leak", 50, 1.1, 3)], 3)
    assert list(rising(text)) == ["leak"]
    assert list(leaked(text, *re.search("--metric leaked (.*)", report(text))[1].split())) == [
        "leak"]
    assert re.search(r"--metric leaked --from 1\.\d --to 2\.9\n",
                     report(text, "--from", 0.7, "--to", 2.9))


def test_a_leak_may_be_spread_over_threads_and_lines():
    dice = random.Random(4)
    blocks = [each for tid in range(100, 110) for line in range(1, 6)
              for each in sampled(dice, "leak", 1, 0, 3, tid=tid, line=line)]
    for options in [], ["--lines"]:
        assert rising(stream(blocks, 3), *options) == {"leak": pytest.approx(50 * MIB, rel=0.25)}


def test_a_leak_may_share_its_stack_with_a_cache_and_with_churn():
    dice = random.Random(5)
    blocks = [*sampled(dice, "f", 2000, 0, 0.4), *sampled(dice, "f", 50, 0, 3),
              *sampled(dice, "f", 1000, 0, 3, lambda born: born + 0.002)]
    assert rising(stream(blocks, 3)) == {"f": pytest.approx(50 * MIB, rel=0.25)}


def test_a_leak_may_be_one_block_that_is_reallocated():
    blocks = [block(step / 10, (step + 1) / 10 if step < 29 else None, "append", (step + 1) * MIB)
              for step in range(30)]
    assert rising(stream(blocks, 3)) == {"append": pytest.approx(10 * MIB, rel=0.1)}


def test_a_sawtooth_in_step_with_the_periods_does_not_rise():
    for period in 0.0650, 0.0653, 0.0658, 0.0661:
        blocks = [block(tooth * period, (tooth + 0.5) * period, "buffer", 64 * MIB)
                  for tooth in range(46)]
        assert rising(stream([*blocks, block(2.999, None, "buffer", 64 * MIB)], 3)) == {}


def test_a_child_rises_only_while_it_lives():
    one = [block(each / 100, 2.995, "leak", at_exit=True, pid=200) for each in range(299)]
    many = [block(each / 100, each / 100 + 0.05, "brief", at_exit=True, pid=300 + each)
            for each in range(290)]
    assert rising(stream(one + many, 3)) == {"leak": 100 * MIB}


def test_too_little_evidence_says_nothing():
    assert rising(stream(steady(seconds=1), 1)) == {}
    assert rising(stream(steady(count=12, size=64, weight=INTERVAL), 3)) == {}


def test_the_fastest_come_first_and_names_stay_text():
    blocks = [each for size in range(1, 8) for each in steady(f"f{size}\x1b[2J", size=size * MIB)]
    text = stream(blocks, 3)
    assert [name[:2] for name in rising(text)] == ["f7", "f6", "f5", "f4", "f3"]
    assert "and 2 more stacks" in report(text) and "\x1b" not in report(text)
    assert len(rising(text, "--limit", 9)) == 7
    assert len(rising(text + stream(blocks, 3, pid=300), "--limit", 99)) == 7


def test_a_real_leak_is_found_through_rotation(tmp_path):
    program = build_target("warm_then_leak.c")
    text = sprof("--mode", "heap", "--heap-interval", 65536, "--jsonl", "--rotate", "700ms", "--",
                 program).stdout
    assert text.count('"reason":"rotated"') >= 2
    assert list(rising(text)) == ["remember_session"]
    found = leaked(text, *re.search("--metric leaked (.*)", report(text))[1].split())
    assert found["remember_session"] > 0.9 * sum(found.values())


def test_it_may_be_given_while_recording():
    output = sprof("--mode", "heap", "--metric", "leaked", "--from", "1", "-f", "collapsed", "--",
                   build_target("warm_then_leak.c")).stdout
    assert "remember_session" in output and "fill_cache" not in output
