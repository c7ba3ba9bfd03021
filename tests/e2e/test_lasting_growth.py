"""--metric rss: which of the pages that a recording has seen touched count as growth."""

import pytest

from builder import Builder
from profiles import BYTE_FORMATS, MIB, START_USEC, convert, leaves, report, table

SECOND = 1_000_000
TITLE = "Growth of resident memory that stayed"


def pages(born, freed, name, mib, **where):
    """Times are in seconds. `freed` is None for pages that stay."""
    return born, freed, [name, "main"], mib * MIB, where


def recording(lives, seconds=10, runs=1, exits=False):
    changes = sorted([(round(life[0] * SECOND), False, life) for life in lives] +
                     [(round(life[1] * SECOND), True, life) for life in lives if life[1]],
                     key=lambda change: change[:2])
    length, text = seconds * SECOND // runs, ""
    for start in range(0, seconds * SECOND, length):
        run = Builder(memory_interval_usec=10_000, pages=True, start_unix_usec=START_USEC + start)
        run.level(0, 100 * MIB)
        for usec, released, (born, _, stack, size, where) in changes:
            if start <= usec < start + length and released:
                run.release(usec - start, stack, size, round(born * SECOND) - start, **where)
            elif start <= usec < start + length:
                run.touch(usec - start, stack, size, **where)
                run.growth(usec - start, stack, size)
        is_last = start + length == seconds * SECOND
        if exits and is_last:
            run.level(length - 1, 0)
        run.window(length)
        run.end("exited" if is_last else "rotated")
        text += run.text()
    return text


def stayed(text, *options, name="collapsed"):
    return {leaf: size / MIB for leaf, size in leaves(text, name, "--metric=rss", *options).items()}


LEAK = [pages(second, None, "leak", 1) for second in range(10)]
CHURN = [pages(1, 2, "churn", 50), pages(4, 6, "churn", 50), pages(8, None, "churn", 50)]


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_every_format_shows_the_leak_and_not_the_churn(name):
    assert stayed(recording(LEAK + CHURN), name=name) == {"leak": 10}


@pytest.mark.parametrize("lives, expected", [
    ([pages(1, 2, "f", 50), pages(3, None, "f", 70)], 20),
    ([pages(1, None, "f", 60), pages(2, 5, "f", 40)], 60),
    ([pages(second, second + 0.5 if second % 3 else None, "f", 10) for second in range(10)], 30),
    ([pages(1, 2, "f", 50, tid=101), pages(3, None, "f", 55, tid=102)], 5),
    ([pages(1, 2, {"func": "f", "line": 2}, 50), pages(3, None, "f", 55)], 5),
], ids=["more than before", "trimmed", "leaks some", "another thread", "another line"])
def test_a_function_may_hold_again_what_it_gave_back(lives, expected):
    assert stayed(recording(lives)) == {"f": expected}


@pytest.mark.parametrize("runs", [1, 2])
def test_a_range_has_what_it_touched_and_kept_to_its_end(runs):
    text = recording(LEAK + CHURN, runs=runs)
    assert stayed(text) == {"leak": 10}
    assert stayed(text, "--from=3", "--to=5.5") == {"leak": 3, "churn": 50}
    assert stayed(text, "--from=4.5") == {"leak": 5, "churn": 50}
    for options in [], ["--from=4.5"]:
        filtered = convert(text, "jsonl", "--hide=main", *options).stdout.decode()
        assert stayed(filtered) == stayed(text, *options)


def test_what_a_process_frees_as_it_ends_has_stayed():
    lives = [pages(1, 9.9, "leak", 20), pages(2, 9.95, "leak", 20), pages(3, 9, "spike", 90)]
    assert "Of its growth, 40.0 MiB stayed" in report(recording(lives, exits=True), "--metric=rss")
    assert "Of its growth, 0 B stayed" in report(recording(lives), "--metric=rss")


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_a_spike_that_came_once_is_still_growth_in_the_formats_for_programs(name):
    text = recording(LEAK + CHURN + [pages(3, 4, "spike", 90)])
    assert stayed(text, name=name) == {"leak": 10, "spike": 90}
    remarks = convert(text, "collapsed", "--metric=rss").stderr
    assert "90.0 MiB of this growth was given back later" in remarks
    assert "150 MiB more was touched and given back" in remarks


def test_a_few_pages_that_go_early_leave_a_spike_a_spike():
    lives = [pages(1, 2, "spike", 1), pages(3, 4, "spike", 90)]
    assert stayed(recording(lives)) == {"spike": 91}


def test_the_summary_shows_both_kinds_and_the_spikes():
    summary = report(recording(LEAK + CHURN), "--metric", "rss")
    assert "Of its growth, 10.0 MiB stayed and 150 MiB was given back" in summary
    assert table(summary, TITLE)[0][2:4] == ["10.0 MiB", "leak"]
    assert table(summary, "Given back")[0][:2] == ["150 MiB (50.0 MiB)", "churn"]
    assert summary.index(TITLE) < summary.index("churn")
    assert table(summary, "Jump of 51.0 MiB")[0][1] == "churn"
    assert "estimate" not in summary


def test_estimates_are_called_that():
    text = recording(LEAK + [pages(1, None, "load", 5, estimated=True)])
    remark = "The stacks of 5.00 MiB of resident growth are estimates"
    assert remark in report(text) and remark in report(text, "--metric=rss", "--tree")
    assert remark in convert(text, "collapsed", "--metric=rss").stderr


def test_all_growth_of_the_first_release_is_an_estimate(browser, show):
    run = Builder(memory_interval_usec=10_000)
    run.level(0, MIB)
    run.growth(10, ["load"], MIB)
    remark = "are estimates: an older sprof made the recording"
    assert remark in report(run) and remark in report(run, "--metric=rss")
    show(run, "--metric=rss")
    assert remark in browser.text("#summary")
