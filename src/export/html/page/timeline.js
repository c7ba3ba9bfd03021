// The timeline as a whole: the range that is selected on it, by pointer or by keys.

import { newGesture } from "./address.js";
import { Axis } from "./axis.js";
import { clamp, onKeys } from "./dom.js";
import { formatCount } from "./format.js";
import { Lanes } from "./lanes.js";
import { legendItem, themeColor } from "./palette.js";
import { ON_CPU, threadMatches } from "./recording.js";
import { Memo } from "./scene.js";
import { Surface } from "./surface.js";
import { hideTip, showTipAt } from "./tooltip.js";
import { Tracks } from "./tracks.js";

const DRAG_THRESHOLD = 3;
const EDGE_REACH = 5;
const KEY_STEPS = 20;

export class Timeline {
  #painted = new Memo();
  /** @type {{x: number, anchor: number, moved: boolean, gesture: string} | null} */
  #drag = null;

  /** @param {import("./side.js").Side} side */
  constructor(side) {
    const { scene } = side;
    this.side = side;
    this.scene = scene;
    this.tracks = new Tracks(side, new Surface(side.element("tracks"), () => this.#paint()));
    this.lanes = new Lanes(side, new Surface(side.element("lanes"), () => this.#paint()));
    for (const part of [this.tracks, this.lanes]) {
      const { content } = part.surface;
      content.addEventListener("pointerdown", (event) => this.#startDrag(part, event));
      content.addEventListener("pointermove", (event) => this.#movePointer(part, event));
      content.addEventListener("pointerup", (event) => this.#endDrag(part, event));
      content.addEventListener("pointercancel", () => this.#release());
      content.addEventListener("pointerleave", hideTip);
    }
    onKeys(side.element("timeline"), {
      ArrowLeft: (event) => this.#nudge(-1, event.shiftKey),
      ArrowRight: (event) => this.#nudge(1, event.shiftKey),
      ArrowUp: () => this.#stepThread(-1),
      ArrowDown: () => this.#stepThread(1),
      Enter: () => this.#zoom(),
    });
    side.element("zoom-time").addEventListener("click", () => this.#zoom());
    side.element("clear-range").addEventListener("click", () => this.#select(null));
    side.element("all-threads").addEventListener("click", () =>
      scene.update({ allThreads: !scene.state.allThreads }));
  }

  get #axis() {
    const { window, recording: { extent, hasProcesses } } = this.side;
    return new Axis(window ?? extent, this.lanes.surface.scroller.clientWidth, hasProcesses);
  }

  get #zoomsIn() {
    const { range, window } = this.side;
    return range !== null && (range.from !== window?.from || range.to !== window?.to);
  }

  /**
   * @param {import("./recording.js").Range | null} range
   * @param {string} [gesture]
   */
  #select(range, gesture) {
    this.scene.update(this.side.changeOfRange(range), gesture);
  }

  draw() {
    const { side, lanes, scene: { state } } = this;
    const { theme } = document.documentElement.dataset;
    // Lanes do not change places under a drag.
    if (!this.#drag && lanes.collapses) lanes.range = side.range ?? side.window;
    this.#painted.of([side.window, lanes.range, state.thread, state.allThreads, side.marks, theme],
      () => this.#paint());
    this.#placeOverlays();

    side.element("clear-range").hidden = !side.range;
    const zoom = side.element("zoom-time");
    zoom.hidden = !side.range && !side.window;
    zoom.textContent = this.#zoomsIn ? "Zoom to range" : "Zoom out";
    const all = side.element("all-threads");
    all.hidden = !state.allThreads && lanes.active.length <= lanes.room;
    all.textContent = state.allThreads ? "Show the busiest"
      : `Show all ${formatCount(lanes.active.length, "thread")}`;
  }

  #paint() {
    const axis = this.#axis;
    this.tracks.draw(axis);
    this.lanes.draw(axis);
    this.#placeOverlays();
    this.side.element("timeline-legend").replaceChildren(...this.#legend());
  }

  #legend() {
    const { marks, recording: { phaseNames } } = this.side;
    const { showsBytes, ranked } = this.lanes;
    const items = [{ color: "running", name: showsBytes ? "allocating" : phaseNames[ON_CPU] }];
    if (ranked.some((lane) => lane.queued)) items.push({ color: "queued", name: "queued" });
    if (ranked.some((lane) => lane.waiting)) items.push({ color: "waiting", name: "waiting" });
    // Its room is kept, or a click on a frame would wrap the legend and move the frames.
    const marked = legendItem(themeColor("marked"), this.scene.selected ? "selected" : "matches");
    marked.className = marks ? "marked" : "marked unused";
    return [marked, ...[...this.tracks.tracks.flatMap((track) => track.layers).reverse(), ...items]
      .map(({ color, name }) => legendItem(themeColor(color), name))];
  }

  #placeOverlays() {
    const axis = this.#axis;
    const { side } = this;
    const { range, counted: { peakTime } } = side;
    side.element("plot").style.cssText = `left: ${axis.left}px; width: ${axis.width}px`;

    const peak = side.element("peak");
    peak.hidden = peakTime === undefined;
    peak.style.left = `${axis.xOf(peakTime ?? 0) - axis.left}px`;

    const box = side.element("range");
    box.hidden = !range;
    if (!range) return;
    const [left, right] = [range.from, range.to]
      .map((time) => clamp(axis.xOf(time) - axis.left, -2, axis.width + 2));
    box.style.cssText = `left: ${left}px; width: ${Math.max(1, right - left)}px`;
  }

  /**
   * If x is on an edge of the range, the time of the other edge.
   * @param {number} x
   */
  #oppositeEdge(x) {
    const { range } = this.side;
    const near = (/** @type {number} */ time) => Math.abs(this.#axis.xOf(time) - x) <= EDGE_REACH;
    if (range && near(range.to)) return range.from;
    return range && near(range.from) ? range.to : undefined;
  }

  /**
   * @param {Tracks | Lanes} part
   * @param {PointerEvent} event
   */
  #startDrag({ surface }, event) {
    if (event.button !== 0) return;
    const { x } = surface.pointOf(event);
    const anchor = this.#oppositeEdge(x) ?? this.#axis.timeAt(x);
    this.#drag = { x, anchor, moved: false, gesture: newGesture() };
    surface.content.setPointerCapture(event.pointerId);
  }

  /**
   * @param {Tracks | Lanes} part
   * @param {PointerEvent} event
   */
  #movePointer(part, event) {
    const axis = this.#axis;
    const point = part.surface.pointOf(event);
    const drag = this.#drag;
    /** @type {import("./tooltip.js").Tip | undefined} */
    let tip;
    if (drag) hideTip();
    else showTipAt(event, () => (tip = part.tipAt(this.#axis, point)));
    const onEdge = this.#oppositeEdge(point.x) !== undefined;
    part.surface.content.style.cursor = tip?.hint ? "pointer" : onEdge ? "ew-resize" : "crosshair";

    if (!drag || !(drag.moved ||= Math.abs(point.x - drag.x) > DRAG_THRESHOLD)) return;
    const time = axis.timeAt(point.x);
    const range = { from: Math.min(time, drag.anchor), to: Math.max(time, drag.anchor) };
    if (range.from < range.to) this.#select(range, drag.gesture);
  }

  #release() {
    this.#drag = null;
    this.draw();
  }

  /**
   * @param {Tracks | Lanes} part
   * @param {PointerEvent} event
   */
  #endDrag(part, event) {
    const clicked = this.#drag && !this.#drag.moved;
    this.#release();
    if (!clicked) return;
    const point = part.surface.pointOf(event);
    const found = part === this.tracks && this.tracks.jumpAt(this.#axis, point);
    const lane = part === this.lanes && point.x < this.#axis.left && this.lanes.laneAt(point.y);
    if (found) {
      this.#showJump(found);
    } else if (lane) {
      const thread = this.#filterFor(lane.thread);
      this.scene.update({ thread: thread === this.scene.state.thread ? "" : thread });
    } else if (lane === null) {
      this.scene.update({ thread: "" });
    } else {
      this.#select(null);
    }
  }

  /** @param {{metric: import("./unpack.js").Metric, jump: import("./curve.js").Jump}} found */
  #showJump({ metric, jump: { from, to } }) {
    this.scene.update(
      { metric, ...this.side.changeOfRange({ from, to }), thread: "", zoom: "", leafZoom: "" });
  }

  showNextJump() {
    const found = this.tracks.jumpAfter(this.side.range?.from ?? -1);
    if (found) this.#showJump(found);
  }

  #zoom() {
    this.scene.update(this.side.changeOfWindow(this.#zoomsIn ? this.side.range : null));
  }

  /**
   * Moves the range, or only its end. The first press makes one.
   * @param {number} direction
   * @param {boolean} endOnly
   */
  #nudge(direction, endOnly) {
    const shown = this.#axis;
    const step = Math.ceil((shown.to - shown.from) / KEY_STEPS);
    const before = this.side.range;
    let { from, to } = before ?? { from: shown.from, to: shown.from + step };
    if (before && endOnly) {
      to = clamp(to + direction * step, Math.min(to, from + step), shown.to);
    } else if (before) {
      const shift = clamp(direction * step, shown.from - from, shown.to - to);
      from += shift;
      to += shift;
    }
    this.#select({ from, to }, `${this.side.idPrefix}range keys`);
  }

  /**
   * A tid means nothing in a baseline, nor where it is 0, so the filter is then the name.
   * @param {import("./recording.js").Thread} thread
   */
  #filterFor({ name, tid }) {
    return (this.scene.compares || !tid) && name ? name : String(tid);
  }

  /** @param {number} direction */
  #stepThread(direction) {
    const { active, shown, surface, height } = this.lanes;
    const filters = ["", ...new Set(active.map((lane) => this.#filterFor(lane.thread)))];
    const thread = filters[filters.indexOf(this.scene.state.thread) + direction];
    if (thread === undefined) return;
    this.scene.update({ thread }, "thread keys");
    const top = shown.findIndex((lane) => lane && threadMatches(lane.thread, thread)) * height;
    surface.reveal(top, top + height);
  }
}
