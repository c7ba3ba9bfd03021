// The timeline as a whole: the range that is selected on it, by pointer or by keys.

import { Axis } from "./axis.js";
import { byId, clamp, onKeys } from "./dom.js";
import { formatCount } from "./format.js";
import { Lanes } from "./lanes.js";
import { legendItem, themeColor } from "./palette.js";
import { ON_CPU, threadMatches } from "./recording.js";
import { Memo } from "./scene.js";
import { Surface } from "./surface.js";
import { hideTip, showTip } from "./tooltip.js";
import { Tracks } from "./tracks.js";

const DRAG_THRESHOLD = 3;
const EDGE_REACH = 5;
const KEY_STEPS = 20;

export class Timeline {
  #painted = new Memo();
  /** @type {{x: number, anchor: number, moved: boolean} | null} */
  #drag = null;

  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.tracks = new Tracks(scene, new Surface("tracks", () => this.#paint()));
    this.lanes = new Lanes(scene, new Surface("lanes", () => this.#paint()));
    for (const part of [this.tracks, this.lanes]) {
      const { content } = part.surface;
      content.addEventListener("pointerdown", (event) => this.#startDrag(part, event));
      content.addEventListener("pointermove", (event) => this.#movePointer(part, event));
      content.addEventListener("pointerup", (event) => this.#endDrag(part, event));
      content.addEventListener("pointercancel", () => (this.#drag = null));
      content.addEventListener("pointerleave", hideTip);
    }
    onKeys(byId("timeline", HTMLElement), {
      ArrowLeft: (event) => this.#nudge(-1, event.shiftKey),
      ArrowRight: (event) => this.#nudge(1, event.shiftKey),
      ArrowUp: () => this.#stepThread(-1),
      ArrowDown: () => this.#stepThread(1),
      Enter: () => this.#zoom(),
    });
    byId("zoom-time", HTMLElement).addEventListener("click", () => this.#zoom());
    byId("clear-range", HTMLElement).addEventListener("click", () => scene.update({ range: null }));
    byId("all-threads", HTMLElement).addEventListener("click", () =>
      scene.update({ allThreads: !scene.state.allThreads }));
  }

  get #axis() {
    const { state, recording } = this.scene;
    return new Axis(state.window ?? recording.extent, this.lanes.surface.scroller.clientWidth);
  }

  get #zoomsIn() {
    const { range, window } = this.scene.state;
    return range !== null && (range.from !== window?.from || range.to !== window?.to);
  }

  draw() {
    const { state, marks } = this.scene;
    const { theme } = document.documentElement.dataset;
    this.#painted.of([state.window, state.thread, state.allThreads, marks, theme], () =>
      this.#paint());
    this.#placeOverlays();

    byId("clear-range", HTMLElement).hidden = !state.range;
    const zoom = byId("zoom-time", HTMLElement);
    zoom.hidden = !state.range && !state.window;
    zoom.textContent = this.#zoomsIn ? "Zoom to range" : "Zoom out";
    const all = byId("all-threads", HTMLElement);
    all.hidden = !this.lanes.collapses;
    all.textContent = state.allThreads ? "Show the busiest"
      : `Show all ${formatCount(this.lanes.ranked.length, "thread")}`;
  }

  #paint() {
    const axis = this.#axis;
    this.tracks.draw(axis);
    this.lanes.draw(axis);
    this.#placeOverlays();
    byId("timeline-legend", HTMLElement).replaceChildren(...this.#legend()
      .map(({ color, name }) => legendItem(themeColor(color), name)));
  }

  #legend() {
    const { marks, selected, recording: { phaseNames } } = this.scene;
    const { showsBytes, ranked } = this.lanes;
    const items = [{ color: "running", name: showsBytes ? "allocating" : phaseNames[ON_CPU] }];
    if (ranked.some((lane) => lane.queued)) items.push({ color: "queued", name: "queued" });
    if (ranked.some((lane) => lane.waiting)) items.push({ color: "waiting", name: "waiting" });
    if (marks) items.push({ color: "marked", name: selected ? "selected function" : "matches" });
    return [...this.tracks.tracks.flatMap((track) => track.layers).reverse(), ...items];
  }

  #placeOverlays() {
    const axis = this.#axis;
    const { range } = this.scene.state;
    byId("plot", HTMLElement).style.cssText = `left: ${axis.left}px; width: ${axis.width}px`;

    const { peakTime } = this.scene.measurement;
    const peak = byId("peak", HTMLElement);
    peak.hidden = peakTime === undefined;
    peak.style.left = `${axis.xOf(peakTime ?? 0) - axis.left}px`;

    const box = byId("range", HTMLElement);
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
    const { range } = this.scene.state;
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
    this.#drag = { x, anchor: this.#oppositeEdge(x) ?? this.#axis.timeAt(x), moved: false };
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
    const tip = drag ? undefined : part.tipAt(axis, point);
    if (tip) showTip(tip, event);
    else hideTip();
    const onEdge = this.#oppositeEdge(point.x) !== undefined;
    part.surface.content.style.cursor = tip?.hint ? "pointer" : onEdge ? "ew-resize" : "crosshair";

    if (!drag || !(drag.moved ||= Math.abs(point.x - drag.x) > DRAG_THRESHOLD)) return;
    const time = axis.timeAt(point.x);
    const range = { from: Math.min(time, drag.anchor), to: Math.max(time, drag.anchor) };
    if (range.from < range.to) this.scene.update({ range });
  }

  /**
   * @param {Tracks | Lanes} part
   * @param {PointerEvent} event
   */
  #endDrag(part, event) {
    const clicked = this.#drag && !this.#drag.moved;
    this.#drag = null;
    if (!clicked) return;
    const point = part.surface.pointOf(event);
    const found = part === this.tracks && this.tracks.jumpAt(this.#axis, point);
    const lane = part === this.lanes && point.x < this.#axis.left && this.lanes.laneAt(point.y);
    if (found) {
      this.#showJump(found);
    } else if (lane) {
      const thread = this.#filterFor(lane.thread);
      this.scene.update({ thread: thread === this.scene.state.thread ? "" : thread });
    } else {
      this.scene.update({ range: null });
    }
  }

  /** @param {{metric: import("./unpack.js").Metric, jump: import("./curve.js").Jump}} found */
  #showJump({ metric, jump: { from, to } }) {
    this.scene.update({ metric, range: { from, to }, thread: "", zoom: "" });
  }

  showNextJump() {
    const found = this.tracks.jumpAfter(this.scene.state.range?.from ?? -1);
    if (found) this.#showJump(found);
  }

  #zoom() {
    this.scene.update({ window: this.#zoomsIn ? this.scene.state.range : null });
  }

  /**
   * Moves the range, or only its end. The first press makes one.
   * @param {number} direction
   * @param {boolean} endOnly
   */
  #nudge(direction, endOnly) {
    const shown = this.#axis;
    const step = Math.ceil((shown.to - shown.from) / KEY_STEPS);
    const before = this.scene.state.range;
    let { from, to } = before ?? { from: shown.from, to: shown.from + step };
    if (before && endOnly) {
      to = clamp(to + direction * step, Math.min(to, from + step), shown.to);
    } else if (before) {
      const shift = clamp(direction * step, shown.from - from, shown.to - to);
      from += shift;
      to += shift;
    }
    this.scene.update({ range: { from, to } });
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
    const { ranked, shown, surface, height } = this.lanes;
    const filters = ["", ...new Set(ranked.map((lane) => this.#filterFor(lane.thread)))];
    const thread = filters[filters.indexOf(this.scene.state.thread) + direction];
    if (thread === undefined) return;
    this.scene.update({ thread });
    const top = shown.findIndex((lane) => threadMatches(lane.thread, thread)) * height;
    surface.reveal(top, top + height);
  }
}
