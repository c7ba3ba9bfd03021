"""The HTML page, used in a browser."""

import random
import re

import pytest

from builder import Builder
from harness import sprof

MIB = 1 << 20
MAIN = {"func": "main", "line": 40}


def server(raw=True):
    """Four seconds. One thread parses for one and renders for three; another mostly waits."""
    run = Builder(raw=raw, command=["./server", "--fast"])
    for second in range(4):
        if second == 0:
            run.sample([{"func": "parse", "line": 7}, MAIN], 750, thread="main")
            run.sample([{"func": "copy", "line": 2}, {"func": "parse", "line": 9}, MAIN], 250)
        else:
            run.sample([{"func": "copy", "line": 2}, "render", "render", MAIN], 500)
            run.sample(["render", MAIN], 500)
        run.sample(["flush", "worker"], 100, tid=101, thread="io")
        run.sample(["poll", "worker"], 900, state="waiting", syscall="poll", tid=101)
        run.window()
    return run


def names(browser):
    return [row[4] for row in browser.rows()]


def theme_color(browser, name):
    return browser.each("body", f"getComputedStyle(it).getPropertyValue('--{name}')")[0]


def test_shows_totals_and_sorts_the_table(browser, show):
    show(server())
    assert browser.text("h1") == "./server --fast"
    assert "wall time, sampled every 1 ms · 4.00 s · 2 threads" in browser.text("#facts")
    assert browser.text("#summary").startswith("8.00 s in 8,000 samples")
    assert browser.rows()[:3] == [
        ("3.60 s", "45.0%", "3.60 s", "45.0%", "poll", "prog.c"),
        ("1.75 s", "21.9%", "1.75 s", "21.9%", "copy", "prog.c"),
        ("1.50 s", "18.8%", "3.00 s", "37.5%", "render", "prog.c")]

    browser.click("#sort-total")
    assert set(names(browser)[:2]) == {"main", "worker"}
    browser.click("#sort-name")
    assert names(browser) == ["copy", "flush", "main", "parse", "poll", "render", "worker"]
    browser.click("#sort-name")
    assert names(browser)[0] == "worker"


def test_a_drag_narrows_graph_and_table(browser, show):
    show(server())
    browser.drag(0.25, 0.125)
    assert browser.text("#summary") == "1.00 s in 1,000 samples · 0.5 s – 1 s"
    assert names(browser) == ["poll", "parse", "copy", "main", "worker"]
    assert "Total 1.00 s · 100.0% · 1,000 samples" in browser.tip_at(browser.frame_point(0.5, 0))

    browser.drag(0.25, 0.5)
    assert browser.text("#summary").endswith("0.5 s – 2 s"), "its right edge was moved"
    browser.click("#zoom-time")
    browser.drag(1 / 3, 2 / 3)
    assert browser.text("#summary").endswith("1 s – 1.5 s")
    browser.click("#clear-range")
    assert browser.text("#summary").startswith("8.00 s")


def test_pointing_at_a_moment_shows_what_ran(browser, show):
    show(server())
    assert browser.tip_at(browser.time_point(0.225, down=0.25)) == \
        "main (100): running mostly, around 0.9 s in copy from parse from main"
    assert browser.tip_at(browser.time_point(0.225, down=0.75)).startswith(
        "io (101): waiting in poll")


def test_a_page_written_with_view_options_holds_only_that_view(browser, show):
    show(server(), "--from", 0.5, "--to", 1.5, "--thread", "main", "--lines", "--split-threads")
    assert browser.text("#summary") == "1.00 s in 1,000 samples · 0.5 s – 1.5 s"
    assert names(browser)[:2] == ["copy:2", "parse:7"]
    assert browser.tip_at(browser.frame_point(0.5, 1)).startswith("main (100)")


def test_recording_straight_to_a_page_keeps_sample_times(browser, tmp_path):
    sprof("-o", tmp_path / "live.html", "--duration", 0.3, "--", "sleep", "60")
    browser.open(tmp_path / "live.html")
    assert browser.text("h1") == "sleep 60"
    browser.drag(0.1, 0.9)
    assert re.fullmatch(r"[\d.]+ m?s in [\d,]+ samples · [\d.]+ s – [\d.]+ s",
                        browser.text("#summary"))


def test_says_when_a_range_is_rounded_to_windows(browser, show):
    show(server(raw=False))
    browser.drag(0.375, 0.625)
    assert browser.text("#summary").startswith(
        "4.00 s in 4,000 samples · 1.5 s – 2.5 s · rounded to windows, 1 s – 3 s")
    browser.press("Escape")
    browser.drag(0.25, 0.5)
    assert browser.text("#summary") == "2.00 s in 2,000 samples · 1 s – 2 s"


def test_filters_by_thread_and_state(browser, show):
    show(server())
    browser.click("#state [value=running]")
    assert browser.text("#summary").startswith("4.40 s in 4,400 samples")
    label = browser.box("#lanes")["x"] + 20, browser.time_point(0, down=0.75)[1]
    assert "io (101)" in browser.tip_at(label)
    browser.act("mouse.click", *label)
    assert names(browser) == ["flush", "worker"]
    browser.act("selectOption", "#thread", "100")
    browser.click("#state [value=waiting]")
    assert browser.text("#nothing") == "There are no samples in this selection."


def test_search_gives_the_matched_share(browser, show):
    show(server())
    browser.press("/", "E", "r")
    assert browser.text("#matched") == "7.00 s · 87.5% · 7,000 samples", "recursion counts once"
    assert names(browser) == ["render", "worker"]
    browser.press("i")
    assert browser.text("#matched") == "no match"
    browser.press("Escape")
    assert len(names(browser)) == 7


def test_zooms_and_inverts(browser, show):
    show(server(), fragment="thread=main")
    assert browser.tip_at(browser.frame_point(0.8, 2)).startswith(
        "parse prog.c:7, 9 Total 1.00 s · 25.0% · 1,000 samples Self 750 ms")
    browser.act("mouse.dblclick", *browser.frame_point(0.8, 2))
    assert browser.tip_at(browser.frame_point(0.2, 3)).startswith("copy prog.c:2 Total 250 ms")
    assert browser.tip_at(browser.frame_point(0.3, 3)) == ""

    browser.click("#reset-zoom")
    browser.click("#inverted")
    assert browser.tip_at(browser.frame_point(0.1, 1)).startswith("copy prog.c:2 Total 1.75 s")
    assert browser.tip_at(browser.frame_point(0.4, 2)).startswith("parse prog.c:9 Total 250 ms")
    browser.click("#split")
    assert browser.tip_at(browser.frame_point(0.5, 1)).startswith("main (100) Total 4.00 s")
    assert browser.tip_at(browser.frame_point(0.1, 2)).startswith("copy")


def test_a_selected_function_has_callers_lines_and_marks(browser, show):
    show(server())
    early, late = (browser.time_point(share, down=0.25) for share in (0.1, 0.6))
    running, marked = theme_color(browser, "running"), theme_color(browser, "marked")
    assert browser.color_at("#lanes", early) == running
    assert browser.color_at("#lanes", browser.time_point(0.1, down=0.75)) == \
        theme_color(browser, "waiting")

    browser.click("#rows >> text=copy")
    assert [row[:3] for row in browser.rows("#callers")] == [
        ("1.50 s", "18.8%", "render"), ("250 ms", "3.1%", "parse")]
    browser.click("#callers >> text=parse")
    assert browser.rows("#lines") == [("750 ms", "9.4%", "750 ms", "9.4%", "line 7"),
                                      ("", "", "250 ms", "3.1%", "line 9")]
    assert [row[2] for row in browser.rows("#callees")] == ["copy"]
    assert [browser.color_at("#lanes", point) for point in (early, late)] == [marked, running]


def test_works_by_keyboard(browser, show):
    show(server())
    browser.call("focus", "#timeline")
    browser.press("ArrowRight", "ArrowRight", "Shift+ArrowRight", "ArrowDown")
    assert browser.text("#summary") == "400 ms in 400 samples · 0.2 s – 0.6 s"
    browser.press("Escape")

    browser.call("focus", "#flame")
    browser.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert browser.text("#details h2") == "parse"
    assert browser.text("#announcement").startswith("parse, prog.c:7, 9, Total 1.00 s")
    assert browser.tip_at(browser.frame_point(0.1, 2)).startswith("parse")

    browser.press("Backspace", "Backspace")
    browser.call("focus", "#rows tr")
    browser.press("ArrowDown")
    assert browser.text("#details h2") == "render"


def test_the_address_keeps_the_view(browser, show, tmp_path):
    def seen():
        return [browser.text("main"), browser.tip_at(browser.frame_point(0.9, 2)),
                browser.each("body", "getComputedStyle(it).backgroundColor")]

    show(server())
    browser.drag(0.125, 0.75)
    browser.press("s", "i", "d")
    browser.act("mouse.dblclick", *browser.frame_point(0.1, 1))
    browser.act("fill", "#search", "r")
    before, fragment = seen(), browser.fragment_with("search=r")
    browser.open(tmp_path / "run.html", fragment)
    assert seen() == before

    browser.click("#table")
    browser.fragment_with("table=0")
    assert not browser.rows()
    browser.act("goBack")
    assert seen() == before


def test_ignores_nonsense_in_the_address(browser, show):
    show(server(), fragment="range=9-x&window=3-1&metric=peak&zoom=a.b&selected=%&sort=constructor")
    assert browser.text("#summary").startswith("8.00 s in 8,000 samples")


def test_many_threads_collapse_to_the_busiest(browser, show):
    run = Builder()
    for number in range(1, 201):
        run.sample(["work"], number, tid=1000 + number, thread="pool")
    show(run)

    def lowest_lane():
        box = browser.box("#lanes")
        return browser.tip_at((box["x"] + 20, box["bottom"] - 5))

    assert lowest_lane().startswith("pool (1193)")
    assert browser.text("#all-threads") == "Show all 200 threads"
    browser.click("#all-threads")
    browser.act("evaluate", "document.getElementById('lanes').scrollTop = 1e6")
    assert lowest_lane().startswith("pool (1001)")


@pytest.mark.parametrize("scheme, size", [("light", (1280, 800)), ("dark", (360, 700))])
def test_kinds_of_frame_differ_in_any_theme_and_width(browser, show, scheme, size):
    run = Builder()
    run.sample([{"func": "f", "inlined": True}, "g", {"func": "h", "lang": "python"}])
    show(run, scheme=scheme, size=size)
    assert set(browser.text("#flame-legend").split()) == {"native", "inlined", "Python"}
    colors = {browser.color_at("#flame", browser.frame_point(0.9, depth)) for depth in (1, 2, 3)}
    assert len(colors) == 3
    assert (theme_color(browser, "page") < "#80") == (scheme == "dark")
    assert browser.each("html", "it.scrollWidth <= innerWidth") == [True]


def growing():
    run = Builder(memory_interval_usec=10_000)
    run.sample(["main"], 1000)
    run.level(0, 10 * MIB, file=2 * MIB)
    for step in range(1, 5):
        run.level(240_000 + step * 10_000, (10 + 50 * step) * MIB, file=2 * MIB)
        run.growth(240_000 + step * 10_000, ["load", "main"], 50 * MIB)
    run.level(750_000, 240 * MIB, file=2 * MIB)
    run.growth(750_000, ["index", "main"], 30 * MIB, tid=101, thread="indexer")
    return run


def test_a_memory_jump_shows_its_stacks(browser, show):
    show(growing())
    assert browser.tip_at(browser.time_point(0.5, "#tracks", 0.8)) == \
        "Resident 212 MiB at 0.5 s file-backed 2.00 MiB anonymous 210 MiB"
    jump = browser.time_point(0.26, "#tracks", 0.8)
    assert browser.tip_at(jump).startswith("Resident grew by 200 MiB")
    browser.act("mouse.click", *jump)
    assert browser.rows()[0] == ("200 MiB", "100.0%", "200 MiB", "100.0%", "load", "prog.c")
    browser.press("j")
    assert browser.text("#summary").startswith("30.0 MiB of resident growth")
    assert names(browser) == ["index", "main"]


def test_switches_between_heap_metrics(browser, show):
    run = Builder("heap")
    run.alloc(100_000, ["leak", "main"], 10 * MIB)
    run.free(400_000, run.alloc(250_000, ["spike", "main"], 100 * MIB))
    for step in range(3):
        run.free(700_000 + step * 100_000, run.alloc(610_000 + step * 100_000, ["churn"], 60 * MIB))
    show(run)
    assert browser.text("#summary").startswith("110 MiB held at the peak, 0.25 s")
    browser.click("#metric [value=live]")
    assert names(browser) == ["leak", "main"]
    browser.press("m")
    assert browser.rows()[0][::4] == ("180 MiB", "churn")
    browser.click("#metric [value=peak]")
    browser.act("mouse.click", *browser.time_point(0.25, "#tracks", 0.4))
    assert browser.text("#summary").startswith("100 MiB allocated")


def test_a_baseline_shows_growth_and_shrinkage(browser, show, tmp_path):
    old, new = Builder(), Builder(pid=200)
    for run, counts in (old, {"slower": 100, "faster": 300, "gone": 50}), \
                       (new, {"slower": 500, "faster": 100, "added": 20}):
        for name, count in counts.items():
            run.sample([name, "main"], count)
    show(new, "--diff", old.save(tmp_path / "old.jsonl"))
    assert [(row[4], *row[:2]) for row in browser.rows()[:4]] == [
        ("slower", "+400 ms", "+400%"), ("faster", "−200 ms", "−67%"),
        ("gone", "−50 ms", "−100%"), ("added", "+20 ms", "new")]
    grew, shrank = browser.frame_point(0.4, 2), browser.frame_point(0.8, 2)
    assert "+400 ms · from 100 ms to 500 ms" in browser.tip_at(grew)
    (red, _, blue), (less_red, _, more_blue) = (
        bytes.fromhex(browser.color_at("#flame", point)[1:]) for point in (grew, shrank))
    assert red > blue and less_red < more_blue


def test_names_stay_text(browser, show, tmp_path):
    name = "</script><img src=x onerror=alert(1)><!--{{profile}}&amp;\"'é😀"
    run = Builder(command=[name], host=name)
    run.sample([{"func": name, "path": name + ".c"}, "main"], thread=name)
    run.emit("error", code="odd", message=name, fatal=False)
    show(run)
    browser.act("mouse.click", *browser.frame_point(0.5, 2))
    browser.click("#notes-button")
    for selector in "h1", "#facts", "#rows", "#details", "#thread", "#notes":
        assert name in browser.text(selector)
    assert name in browser.tip_at(browser.frame_point(0.01, 2))
    assert browser.call("evaluate", "document.images.length") == 0

    page = (tmp_path / "run.html").read_text()
    assert "onerror" not in page
    assert "default-src 'none'" in page


def test_an_empty_profile_says_so(browser, show):
    show(Builder())
    assert browser.text("#nothing") == "This profile holds no samples."
    assert browser.text("#results") == ""


def test_crowded_frames_are_not_mistaken_for_self_time(browser, show):
    run = Builder()
    run.sample(["main"], 2000)
    for number in range(2000):
        run.sample([f"small{number}", "main"])
    show(run)
    crowd, own = (browser.color_at("#flame", browser.frame_point(at, 2)) for at in (0.4, 0.6))
    assert crowd != own == "#000000"
    assert len(browser.rows()) == 100
    browser.click("#more-rows")
    assert len(browser.rows()) == 400


def test_a_damaged_page_says_so(browser, show, tmp_path):
    show(server())
    page = tmp_path / "run.html"
    page.write_text(re.sub(r'(type="text/plain">\n.{40}).{8}', r"\1", page.read_text()))
    browser.open(page)
    assert browser.text("#problem").startswith("The profile cannot be shown")


def test_a_very_deep_stack_scrolls(browser, show):
    run = Builder()
    run.sample(["bottom", *["recurse"] * 5000], truncated=True)
    show(run)
    assert browser.tip_at(browser.frame_point(0.5, 1)).startswith("[truncated]")
    browser.act("evaluate", "document.getElementById('flame').scrollTop = 1e6")
    box = browser.box("#flame")
    assert browser.tip_at((box["x"] + 50, box["bottom"] - 5)).startswith("bottom")


def random_place(dice):
    stack = [{"func": f"f{dice.randrange(12)}", "line": dice.randint(1, 3)}
             for _ in range(dice.randint(1, 6))]
    tid = 100 + dice.randrange(4)
    return stack, {"tid": tid, "thread": f"pool{tid % 2}"}


def random_samples(dice, raw, queues=False):
    run = Builder(raw=raw, interval=700, memory_interval_usec=10_000)
    run.level(0, MIB)
    for _ in range(4):
        for step in range(60):
            stack, where = random_place(dice)
            run.sample(stack, dice.randint(1, 40), dice.choice(["running", "waiting"]), **where)
            if queues:
                run.sample(stack, dice.randint(1, 20), "queued", **where)
                run.sample(stack, dice.randint(1, 20), **where)
            run.growth(run.now + step * 10_000, stack, dice.randint(1, 9999) << 12, **where)
        run.window(1_000_000 + dice.randrange(900))
    return run


def random_heap(dice, pid=100):
    run, held = Builder("heap", pid=pid), []
    for window in range(4):
        for step in range(200):
            now = window * 1_000_000 + step // 2 * 10_000
            stack, where = random_place(dice)
            if held and dice.random() < 0.48:
                run.free(now, held.pop(dice.randrange(len(held))), at_exit=dice.random() < 0.1)
            else:
                held.append(run.alloc(now, stack, 64, dice.randint(1, 1 << 33),
                                      carried=dice.random() < 0.1, **where))
        run.window()
    return run


def random_pages(dice):
    run, held = Builder(memory_interval_usec=10_000, pages=True), []
    places = [random_place(dice) for _ in range(12)]
    run.level(0, MIB)
    for now in range(0, 4_000_000, 10_000):
        if held and dice.random() < 0.2:
            touched, stack, size, where = held.pop(-dice.randint(1, min(len(held), 5)))
            run.release(now, stack, size, touched, **where)
        else:
            stack, where = dice.choice(places)[0], random_place(dice)[1]
            held.append((now, stack, dice.randint(1, 9999) << 12, where))
            run.touch(*held[-1][:3], **where)
    run.window(4_000_000)
    return run


def reported_functions(*arguments):
    """Each function's share in itself, share in total and own amount; whether it was rounded."""
    report = sprof("report", "--limit", 100, *arguments).stdout
    rows = re.findall(r"^ +(\S+) +(\S+%) +(-|[\d.]+ \w+) .*?(f\d+) +prog", report, re.MULTILINE)
    return {name: tuple(figure.strip("-").replace("us", "µs") for figure in figures)
            for *figures, name in rows}, "rounded" in report


@pytest.mark.parametrize("recordings, questions", [
    ([lambda dice: random_samples(dice, True)], ["state=running", "state=waiting", "metric=rss"]),
    ([lambda dice: random_samples(dice, False)], ["state=running", "state=waiting"]),
    ([lambda dice: random_samples(dice, True, queues=True)], ["state=cpu", "state=queued"]),
    ([random_heap], ["metric=peak", "metric=live", "metric=alloc", "metric=leaked"]),
    ([random_heap, lambda dice: random_heap(dice, 200)], ["metric=peak", "metric=live"]),
    ([random_pages], ["metric=rss"]),
], ids=["timed", "windows", "queued", "heap", "two heaps", "pages"])
def test_numbers_equal_those_of_report(browser, tmp_path, recordings, questions):
    dice = random.Random(7)
    streams = [make(dice).save(tmp_path / f"{n}.jsonl") for n, make in enumerate(recordings)]
    sprof("convert", "-o", tmp_path / "run.html", *streams)
    browser.open(tmp_path / "run.html")
    for question in questions:
        for times, thread in [("", ""), ("1-3", "pool1"), ("0.1234-2.0567", "102"),
                              ("1.25-1.48", ""), ("2.97-5", "")]:
            fragment = f"{question}&range={times}&thread={thread}"
            browser.act("evaluate", f"location.hash = '{fragment}'")
            options = [f"--{question}", *(["--thread", thread] if thread else [])]
            options += [f"--{end}={time}" for end, time in zip(["from", "to"], times.split("-"))
                        if time]
            shown = {row[4]: (row[1], row[3], row[0]) for row in browser.rows()}
            assert shown, fragment
            assert (shown, "rounded" in browser.text("#summary")) == \
                reported_functions(*options, *streams), fragment
