"""The page, used at a person's pace: history, focus, narrow windows, baselines and own code."""

import pytest

from builder import Builder
from jobs import build, job, libc, own, python
from profiles import MIB

PAUSE_MSEC = 400  # longer than any delay of the page's


def pause(browser):
    browser.call("waitForTimeout", PAUSE_MSEC)


def names(browser, body="#rows"):
    return [row[-2] for row in browser.rows(body)]


def steps(browser):
    return browser.call("evaluate", "navigation.currentEntry.index")


def go_back(browser):
    browser.act("evaluate", """new Promise((done) => {
        addEventListener("popstate", () => done(), { once: true }); history.back(); })""")


def is_in_sight(browser, selector):
    """Whether its middle is in the window, with nothing over it."""
    return browser.each(selector, """{
        const { x, y, width, height } = it.getBoundingClientRect();
        const tip = document.getElementById("tooltip").getBoundingClientRect();
        const [across, down] = [x + width / 2, y + height / 2];
        return it.contains(document.elementFromPoint(across, down)) &&
            !(across > tip.left && across < tip.right && down > tip.top && down < tip.bottom);
    }""") == [True]


def test_each_gesture_is_one_step(browser, show):
    show(job(raw=True))
    first = steps(browser)
    browser.call("mouse.move", *browser.time_point(0.1))
    browser.call("mouse.down")
    for share in 0.2, 0.4, 0.5:
        browser.call("mouse.move", *browser.time_point(share))
        pause(browser)
    browser.act("mouse.up")
    browser.press("d")
    pause(browser)
    for key in "/enr":
        browser.press(key)
        pause(browser)
    browser.act("mouse.dblclick", *browser.frame_point(0.5, 1))
    browser.fragment_with("zoom=")
    assert steps(browser) == first + 3

    go_back(browser)
    assert browser.text("#reset-zoom") == ""
    assert browser.each("#search", "it.value") == ["enr"]
    go_back(browser)
    assert browser.each("#search", "it.value") == [""]
    assert browser.text("#summary").endswith("0.1 s – 0.5 s")
    go_back(browser)
    assert browser.text("#summary").startswith("4.00 s")
    assert browser.each("html", "it.dataset.theme") == ["dark"], "the theme is no step"


def test_inverted_shows_the_leaves_of_the_zoom(browser, show):
    show(job(), fragment="state=running")
    browser.act("mouse.dblclick", *browser.frame_point(0.7, 3))
    assert set(names(browser)) == {"read_csv", "load", "main", "<module> job"}
    browser.click("#inverted")
    assert browser.tip_at(browser.frame_point(0.5, 0)).startswith("all in load")
    assert "Total 200 ms" in browser.tip_at(browser.frame_point(0.9, 1))
    assert names(browser)[0] == "read_csv" and len(names(browser)) == 4
    browser.click("#inverted")
    assert browser.tip_at(browser.frame_point(0.1, 3)).startswith("load")


def phases(start_up, **options):
    run = Builder(raw=True, **options)
    run.sample(["start_up"], start_up)
    run.sample(["serve"], 1000 - start_up)
    return run


def test_a_baseline_has_its_name_and_a_range_of_its_own(browser, show, tmp_path):
    show(phases(100), "--diff", phases(500, command=["./old"]).save(tmp_path / "monday.jsonl"))
    assert "Baseline: monday.jsonl · ./old" in browser.text("#remarks")
    browser.drag(0.1, 0.4)
    assert "new" not in browser.rows()[1]
    assert "lengths differ" in browser.text("#baseline-summary")
    browser.drag(0.6, 0.9, "#baseline-lanes")
    assert browser.text("#baseline-summary") == "Baseline · 0.6 s – 0.9 s"
    assert browser.text("#summary").startswith("0 · from 300 ms to 300 ms")
    browser.drag(0.9, 0.75, "#baseline-lanes")
    browser.click("#rates")
    assert browser.text("#summary").startswith("0 · from 1.00 s/s to 1.00 s/s")


def test_a_diff_pairs_by_path_and_marks_noise(browser, show, tmp_path):
    def views(root, orders, users):
        run = Builder()
        run.sample([python("index", f"{root}/orders/views.py")], orders)
        run.sample([python("index", f"{root}/users/views.py")], users)
        return run

    show(views("/new", 500, 410), "--diff", views("/old", 50, 400).save(tmp_path / "old.jsonl"))
    assert [row[:2] for row in browser.rows()] == [("+450 ms", "×10"), ("+10 ms", "noise")]


def test_live_after_a_jump_says_when(browser, show):
    run = Builder("heap")
    run.alloc(1000, ["leak"], 11 * MIB)
    run.window()
    run.free(1_500_000, run.alloc(1_087_000, ["spike"], 489 * MIB))
    show(run)
    browser.act("mouse.click", *browser.time_point(1.087 / 2, "#tracks", 0.4))
    browser.click("#metric [value=live]")
    assert browser.text("#summary").startswith("500 MiB held at 1.087 s")
    browser.click("#clear-range")
    assert browser.text("#summary").startswith("11.0 MiB still held at the end")


def test_the_tooltip_follows_a_key_and_focus_stays(browser, show):
    def focus():
        return browser.call("evaluate", "document.activeElement.title || "
                            "document.activeElement.lastChild?.title || document.activeElement.id")

    run = job(memory_interval_usec=10_000)
    run.level(0, MIB)
    show(run)
    assert "Total 4.00 s" in browser.tip_at(browser.frame_point(0.5, 0))
    browser.call("focus", "#rows tr:has-text('read_csv')")
    browser.press("s")
    assert "Total 1.00 s" in browser.text("#tooltip")
    assert focus().startswith("read_csv")
    browser.press("m")
    assert browser.text("#tooltip") == "" and browser.text("#nothing")
    browser.press("m")
    assert focus().startswith("read_csv")

    browser.call("focus", "#flame")
    browser.press("ArrowDown", "ArrowUp", "s")
    assert "Total 3.00 s" in browser.text("#tooltip")
    assert focus() == "flame"


@pytest.mark.parametrize("height", [500, 800])
def test_a_double_click_in_a_narrow_window(browser, show, height):
    show(job(), fragment="state=running", size=(400, height))
    browser.act("evaluate", "document.getElementById('flame').scrollIntoView({block: 'end'})")
    browser.call("mouse.move", *browser.frame_point(0.7, 3))
    for count in 1, 2:
        browser.call("mouse.down", {"clickCount": count})
        browser.act("mouse.up", {"clickCount": count})
    assert browser.text("#scope") == "Within the zoom: load"
    assert browser.text("#details h2") == "load"


@pytest.mark.parametrize("size", [(400, 700), (800, 450), (1000, 600), (1280, 800)])
@pytest.mark.parametrize("how", ["mouse", "key", "touch"])
def test_details_and_the_selected_row_are_in_sight(browser, show, size, how):
    show(job(), size=size)
    row = "#rows tr:nth-child(20)"
    browser.act("evaluate", f"document.querySelector('{row}').scrollIntoView({{block: 'end'}})")
    if how == "key":
        browser.call("focus", "#rows tr:nth-child(19)")
        browser.press("ArrowDown")
    else:
        browser.act("tap" if how == "touch" else "click", row)
    assert is_in_sight(browser, "#details h2") and is_in_sight(browser, row)


@pytest.mark.parametrize("size", [(400, 700), (1280, 800)])
@pytest.mark.parametrize("method", ["mouse.click", "touchscreen.tap"])
def test_a_frame_has_details_without_the_table(browser, show, size, method):
    show(job(), fragment="state=running&table=0", size=size)
    browser.act("evaluate", "document.getElementById('flame').scrollIntoView({block: 'nearest'})")
    browser.act(method, *browser.frame_point(0.3, 3))
    assert browser.text("#details h2") == "enrich" and is_in_sight(browser, "#details h2")
    x, y = browser.frame_point(0.3, 3)
    assert browser.call("evaluate", f"document.elementFromPoint({x}, {y}).tagName") == "CANVAS"


def test_the_lanes_of_a_build(browser, show):
    def lanes():
        return [title.split(" -")[0] for title in
                browser.each("#lanes", "it.ariaLabel")[0].split("\n")]

    show(build(raw=True))
    assert lanes()[:2] == ["All 21 threads", "cc1plus part19.cc"]
    browser.drag(0.16, 0.19)
    assert lanes() == ["All 21 threads", "cc1plus part6.cc", "cc1plus part7.cc", "make"]
    assert browser.color_at("#lanes", browser.time_point(0.4, down=0.2)) != "#000000"
    browser.press("Escape", "/", *"part13")
    assert browser.text("#matched") == "1 process" and "cc1plus part13.cc" in lanes()
    browser.press("Enter")
    assert browser.text("#summary").startswith("99 ms")
    assert "-D_GNU_SOURCE part13.cc" in browser.text("#chosen-command")


@pytest.mark.parametrize("search", ["svc", "svc.py ", " serve "])
def test_a_search_finds_files_and_enter_zooms(browser, show, search):
    run = Builder()
    run.sample([libc("poll")], 300)
    run.sample([libc("send"), python("serve", "/srv/svc.py"), libc("start")], 100)
    show(run)
    browser.act("fill", "#search", search)
    assert browser.text("#matched").startswith("100 ms")
    browser.press("Enter")
    assert browser.tip_at(browser.frame_point(0.1, 2)).startswith("serve")


@pytest.mark.parametrize("share", [0.5, 0.995])
def test_a_page_that_was_cut_short_says_so(browser, show, tmp_path, share):
    show(job())
    page = tmp_path / "run.html"
    content = page.read_bytes()
    page.write_bytes(content[:int(len(content) * share)])
    browser.call("goto", "about:blank")
    browser.act("goto", page.as_uri())
    assert "damaged: it was cut short" in browser.text("#problem")


def test_a_recording_that_was_cut_short_says_so(browser, show):
    run = job()
    run.end("cut_short")
    show(run)
    assert "The recording is damaged" in browser.text("#remarks")


def test_my_code(browser, show):
    show(job())
    assert browser.rows("#own-rows")[0] == ("600 ms", "60.0%", "of running", "enrich", "job.py:12")
    assert names(browser, "#own-rows") == ["enrich", "load", "<module> job"]
    browser.click("#state [value=running]")
    mine, library = (browser.color_at("#flame", browser.frame_point(0.55, depth))
                     for depth in (3, 4))
    assert int(mine[3:5], 16) - int(library[3:5], 16) > 8, "greener"
    assert "my code" in browser.text("#flame-legend")
    browser.click("#mine")
    assert [(row[4], row[0]) for row in browser.rows()] == [
        ("enrich", "600 ms"), ("load", "200 ms"), ("<module> job", "100 ms"),
        ("[library code]", "100 ms"), ("main", "")]
    assert not browser.rows("#own-rows")


def test_source_text_stays_text(browser, show, tmp_path):
    script = tmp_path / "app.py"
    script.write_text("def pack():\n    note = '</script><img src=x>'\n    compress()\n")
    run = Builder()
    run.sample([libc("deflate"), python("pack", str(script), 3)], 75)
    run.sample([python("pack", str(script), 3)], 25)
    run.sample([own("gone", 4)], 100)
    run.file(script)
    show(run, "--embed-source")
    browser.click("#rows >> text=pack")
    assert [[piece for piece in row if piece] for row in browser.rows("#lines")] == [
        ["1", "def pack():"], ["2", "    note = '</script><img src=x>'"],
        ["100 ms", "50.0%", "75.0%", "3", "    compress()"]]
    browser.click("#rows >> text=gone")
    assert "/srv/shop/job.py is missing" in browser.text("#details")
