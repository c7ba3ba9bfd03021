"""Uses the HTML page as a person would, in headless Chromium, and reads what it shows."""

import json
import subprocess
from pathlib import Path

from harness import TOOL_ENV, TOOLS, missing, tool, wait_for

MODULES = TOOLS / "npm/node_modules"
FRAME_HEIGHT = 19
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """A script error, a console message or a request from the page fails the call that meets it.

    With `self_contained=False`, for another program's page, only a script error does.
    """

    def __init__(self, self_contained=True):
        self._self_contained = self_contained
        if not (MODULES / "playwright-core").exists():
            missing("playwright-core from tests/install-tools")
        self._driver = subprocess.Popen(
            [tool("node"), Path(__file__).with_suffix(".cjs"), tool("chromium")],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={**TOOL_ENV, "NODE_PATH": str(MODULES)})

    def close(self):
        self._driver.communicate()

    def call(self, method, *arguments):
        print(json.dumps([method, *arguments]), file=self._driver.stdin, flush=True)
        answer = json.loads(self._driver.stdout.readline())
        assert not answer["faults"], answer["faults"]
        assert not (self._self_contained and answer["traffic"]), answer["traffic"]
        return answer["value"]

    def act(self, method, *arguments):
        """The same, but waits until the result is drawn."""
        self.call(method, *arguments)
        self.call("evaluate", NEXT_FRAME)

    def open(self, path, fragment="", size=(1280, 800), scheme="light"):
        self.call("goto", "about:blank")
        self.call("setViewportSize", {"width": size[0], "height": size[1]})
        self.call("emulateMedia", {"colorScheme": scheme})
        self.call("goto", f"{Path(path).as_uri()}#{fragment}")
        self.act("waitForSelector", "body[aria-busy=false]")

    def each(self, selector, expression):
        """The value of an expression about `it`, for each element that is shown."""
        return self.call("evaluate", f"""[...document.querySelectorAll({json.dumps(selector)})]
            .filter((it) => it.checkVisibility()).map((it) => {expression})""")

    def text(self, selector):
        """Empty if it is hidden."""
        assert self.call("evaluate", f"!!document.querySelector({json.dumps(selector)})"), selector
        return " ".join(" ".join(self.each(selector, "it.innerText")).split())

    def rows(self, body="#rows"):
        """The pieces of text in each row of a table, as a tuple."""
        pieces = """[...it.cells].flatMap((cell) => cell.childNodes.length
            ? [...cell.childNodes].map((node) => node.textContent).filter(Boolean) : ["", ""])"""
        return list(map(tuple, self.each(f"{body} tr", pieces)))

    def box(self, selector):
        return self.each(selector, "it.getBoundingClientRect().toJSON()")[0]

    def fragment_with(self, text):
        """Waits until the address holds the text."""
        def fragment():
            found = self.call("evaluate", "location.hash.slice(1)")
            return text in found and found
        return wait_for(fragment)

    def click(self, selector):
        self.act("click", selector)

    def press(self, *keys):
        for key in keys:
            self.act("keyboard.press", key)

    def frame_point(self, share, depth):
        """The point of the flame graph at a share of its width; "all" is at depth 0."""
        box = self.box("#flame canvas")
        return box["x"] + share * box["width"], box["y"] + (depth + 0.5) * FRAME_HEIGHT

    def time_point(self, share, part="#lanes", down=0.5):
        """The point of the timeline at a share of its time."""
        plot, box = self.box("#plot"), self.box(part)
        return plot["x"] + share * plot["width"], box["y"] + down * box["height"]

    def tip_at(self, point):
        self.call("mouse.move", *point)
        return self.text("#tooltip")

    def drag(self, start, end, part="#lanes"):
        self.call("mouse.move", *self.time_point(start, part))
        self.call("mouse.down")
        self.call("mouse.move", *self.time_point(end, part))
        self.act("mouse.up")

    def color_at(self, selector, point):
        """What a canvas has drawn at a point, as #rrggbb."""
        box = self.box(f"{selector} canvas")
        x, y = int(point[0] - box["x"]), int(point[1] - box["y"])
        [pixel] = self.each(f"{selector} canvas", f"""{{
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(it, {-x}, {-y});
            return [...copy.getImageData(0, 0, 1, 1).data]; }}""")
        return "#" + bytes(pixel[:3]).hex()
