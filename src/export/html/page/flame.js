// The flame graph: callers above, and the heaviest to the left.

import { newGesture } from "./address.js";
import { THREAD } from "./code.js";
import { announce, byId, keepAboveDetails, onKeys } from "./dom.js";
import { baseName, formatShare, shorterNames } from "./format.js";
import { costOf } from "./measure.js";
import { changeColor, frameColor, legendItem, matchColor, themeColor } from "./palette.js";
import { Surface } from "./surface.js";
import { hideTip, showTip, showTipAt, spokenTip } from "./tooltip.js";

/** @typedef {import("./tree.js").CallNode} CallNode */
/** @typedef {{node: CallNode, x: number, width: number}} Box */

/**
 * The children of a box's node that are too narrow to draw, side by side.
 * @typedef {Box & {count: number}} Remainder
 */

const FRAME_HEIGHT = 19;
const NARROWEST_FRAME = 1;
const NARROWEST_LABEL = 24;
const WAITING_VIVIDNESS = 0.38;
const UNMATCHED_VIVIDNESS = 0.15;
const REMAINDER_VIVIDNESS = 0.3;
const LINES_IN_TIP = 3;

/**
 * The boxes and remainders by depth. The zoomed node and those above it each fill a row.
 * @param {CallNode} zoomed
 * @param {number} width
 */
function layOutFlame(zoomed, width) {
  /** @type {Box[][]} */
  const rows = [];
  /** @type {Remainder[][]} */
  const remainders = [];
  for (let node = /** @type {CallNode | undefined} */ (zoomed); node; node = node.parent) {
    rows[node.depth] = [{ node, x: 0, width }];
  }
  const scale = width / zoomed.cost.weight;
  for (let depth = zoomed.depth; depth < rows.length; depth++) {
    for (const { node, x } of rows[depth]) {
      const remainder = { node, x, width: 0, count: 0 };
      for (const child of node.children) {
        const box = { node: child, x: remainder.x, width: child.cost.weight * scale };
        if (box.width < NARROWEST_FRAME) {
          remainder.width += box.width;
          remainder.count++;
        } else {
          (rows[depth + 1] ??= []).push(box);
          remainder.x += box.width;
        }
      }
      if (remainder.width >= NARROWEST_FRAME) (remainders[depth + 1] ??= []).push(remainder);
    }
  }
  return { rows, remainders };
}

/**
 * The file of a node, and the lines at which it was most often.
 * @param {CallNode} node
 */
function placeOf(node) {
  /** @type {Map<number, number>} */
  const weights = new Map();
  for (const entry of node.entries) {
    const line = node.frameIn(entry)?.line;
    if (line) weights.set(line, (weights.get(line) ?? 0) + entry.cost.weight);
  }
  const lines = [...weights].sort((a, b) => b[1] - a[1]).map(([line]) => String(line));
  if (lines.length > LINES_IN_TIP) lines.splice(LINES_IN_TIP, Infinity, "…");
  return (node.func?.path ?? "") + (lines.length ? `:${lines.join(", ")}` : "");
}

export class Flame {
  /** @type {Box[][]} */
  #rows = [];
  /** The path to the node that the keys move from. */
  #cursor = "";
  #cursorMoved = false;
  /** @type {{node?: CallNode, gesture: string} | undefined} the latest click, if it was here */
  #click;
  #shownZoom = "";

  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.surface = new Surface(byId("flame", HTMLElement), () => this.draw());
    const { scroller } = this.surface;
    scroller.addEventListener("pointermove", (event) => this.#hover(event));
    scroller.addEventListener("pointerleave", hideTip);
    scroller.addEventListener("blur", hideTip);
    this.#listenForClicks();
    onKeys(scroller, {
      ArrowLeft: () => this.#moveAlong(-1),
      ArrowRight: () => this.#moveAlong(1),
      ArrowUp: () => this.#moveAcross(-1),
      ArrowDown: () => this.#moveAcross(1),
      Enter: () => this.#zoom(this.#cursorBox.node),
      Backspace: () => this.#zoomOut(),
    });
    byId("reset-zoom", HTMLElement).addEventListener("click", () =>
      scene.update({ zoom: "", leafZoom: "" }));
  }

  /** The first click may open the details and move the graph, so the second can land anywhere. */
  #listenForClicks() {
    addEventListener("click", (event) => {
      if (event.detail < 2) this.#click = undefined;
      else if (this.#click) event.stopPropagation();
    }, { capture: true });
    this.surface.scroller.addEventListener("click", (event) => {
      this.#click = { node: this.#nodeAt(event), gesture: newGesture() };
      this.#select(this.#click.node, this.#click.gesture);
    });
    addEventListener("dblclick", () => {
      if (!this.#click) return;
      getSelection()?.removeAllRanges();
      this.#zoom(this.#click.node, this.#click.gesture);
    });
  }

  draw() {
    const { scene, surface } = this;
    const { zoomed, zoomedCall } = scene;
    const { rows, remainders } = layOutFlame(zoomed, surface.scroller.clientWidth);
    const context = surface.begin(Math.max(rows.length, remainders.length) * FRAME_HEIGHT);
    const cursor = scene.tree.descend(this.#cursor);
    const style = { ink: themeColor("frame-text"), outline: themeColor("text"), cursor };
    this.#rows = rows;

    const first = Math.floor(surface.top / FRAME_HEIGHT);
    for (let depth = first; depth * FRAME_HEIGHT < surface.bottom; depth++) {
      context.globalAlpha = depth < zoomed.depth ? 0.55 : 1;
      for (const box of rows[depth] ?? []) this.#drawBox(box, style);
      for (const remainder of remainders[depth] ?? []) this.#drawRemainder(remainder, style.ink);
    }

    if (this.#shownZoom !== zoomed.path) {
      this.#shownZoom = zoomed.path;
      const top = (zoomed.depth - 2) * FRAME_HEIGHT;
      surface.reveal(top, top + surface.scroller.clientHeight / 2);
    }
    byId("reset-zoom", HTMLElement).hidden = !zoomed.parent && !zoomedCall.parent;
    byId("flame-legend", HTMLElement).replaceChildren(...this.#legend());
  }

  /** After the details are drawn, which may have covered the frame that was just chosen. */
  keepCursorInSight() {
    if (!this.#cursorMoved) return;
    this.#cursorMoved = false;
    const bottom = (this.scene.tree.descend(this.#cursor).depth + 1) * FRAME_HEIGHT;
    keepAboveDetails(this.surface.content.getBoundingClientRect().top + bottom, FRAME_HEIGHT);
  }

  /** @param {CallNode} node */
  #nameOf({ func }) {
    const scope = this.scene.state.inverted && this.scene.zoomedCall.func;
    return func?.name ?? (scope ? `all in ${scope.name}` : "all");
  }

  /**
   * @param {Box} box
   * @param {{ink: string, outline: string, cursor: CallNode}} style
   */
  #drawBox({ node, x, width }, { ink, outline, cursor }) {
    const { context } = this.surface;
    const y = node.depth * FRAME_HEIGHT;
    context.fillStyle = this.#colorOf(node);
    context.fillRect(x, y, width - Math.min(1, width / 4), FRAME_HEIGHT - 1);
    if (node.func && node.func === this.scene.selected) {
      context.strokeStyle = outline;
      context.lineWidth = node === cursor ? 2 : 1;
      context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0.1), FRAME_HEIGHT - 2);
    }
    if (width < NARROWEST_LABEL) return;
    const fits = (/** @type {string} */ text) => context.measureText(text).width <= width - 7;
    const names = shorterNames(this.#nameOf(node));
    context.fillStyle = ink;
    this.surface.label(names.find(fits) ?? names[names.length - 1], x + 4, y + FRAME_HEIGHT / 2,
      width - 7);
  }

  /**
   * Without this box, the narrow children would look like self time of their caller.
   * @param {Remainder} remainder
   * @param {string} ink
   */
  #drawRemainder({ node, x, width, count }, ink) {
    const { context } = this.surface;
    const y = (node.depth + 1) * FRAME_HEIGHT;
    context.fillStyle = frameColor(this.scene.code.markerKind, REMAINDER_VIVIDNESS);
    context.fillRect(x, y, width - Math.min(1, width / 4), FRAME_HEIGHT - 1);
    if (width < 2 * NARROWEST_LABEL) return;
    context.fillStyle = ink;
    this.surface.label(`${count} smaller`, x + 4, y + FRAME_HEIGHT / 2, width - 7);
  }

  /** @param {CallNode} node */
  #colorOf(node) {
    const { matches, compares, selected, code } = this.scene;
    const { func, cost } = node;
    const kind = code.shownKind(func, node.kind);
    if (matches) {
      return func && matches[func.id] ? matchColor() : frameColor(kind, UNMATCHED_VIVIDNESS);
    }
    if (this.scene.isNoise(cost)) return changeColor(0);
    if (compares) return changeColor(cost.change / Math.max(cost.amount, cost.before));
    if (func && func === selected) return matchColor();
    const offCpu = (cost.waiting + cost.queued) / cost.amount;
    return frameColor(kind, 1 - (1 - WAITING_VIVIDNESS) * offCpu, func);
  }

  #legend() {
    const { compares, matches, code, measurement, recording } = this.scene;
    if (matches) return [legendItem(matchColor(), "matches the search")];
    if (compares) {
      return Object.entries({ gone: -1, shrank: -0.4, "same, or noise": 0, grew: 0.4, new: 1 })
        .map(([word, change]) => legendItem(changeColor(change), word))
        .concat(legendItem("none", "width: both profiles together"));
    }
    const { kinds } = code;
    const items = kinds.map((kind) => legendItem(frameColor(kind, 1), kind.title));
    const { queued, waiting } = measurement.total;
    const faded = [queued && recording.about.queueingMatters && "queued", waiting && "waiting"]
      .filter(Boolean).join(" or ");
    if (!faded) return items;
    return [...items, legendItem(frameColor(kinds[0], WAITING_VIVIDNESS), `faded: ${faded}`)];
  }

  /**
   * @param {CallNode} node
   * @returns {import("./tooltip.js").Tip}
   */
  #tipOf(node) {
    const { scene } = this;
    const { cost, func, kind } = node;
    /** @type {[string, string][]} */
    const facts = [["Total", scene.describe(cost)]];
    if (kind !== THREAD && !scene.state.inverted) {
      facts.push(["Self", scene.describe(costOf(node.ownEntries))]);
    }
    const phases = scene.phasesOf(cost);
    if (phases.length) facts.push(...phases);
    else if (cost.waiting) facts.push(["Waiting", formatShare(cost.waiting, cost.amount)]);
    if (func && kind !== THREAD) {
      facts.push(["Frame", kind.title + (func.module ? ` · ${baseName(func.module)}` : "")]);
    }
    return { title: this.#nameOf(node), place: placeOf(node), facts };
  }

  /** @param {MouseEvent} event */
  #nodeAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const row = this.#rows[Math.floor(y / FRAME_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    this.surface.scroller.style.cursor = this.#nodeAt(event) ? "pointer" : "";
    showTipAt(event, () => {
      const node = this.scene.entries.length ? this.#nodeAt(event) : undefined;
      return node && { ...this.#tipOf(node), hint: "Double-click to zoom" };
    });
  }

  /**
   * @param {CallNode | undefined} node
   * @param {string} gesture
   */
  #select(node, gesture) {
    this.#cursor = node?.path ?? "";
    this.#cursorMoved = true;
    const selected = node?.func && node.kind !== THREAD ? node.func.key : "";
    this.scene.update({ selected }, gesture);
  }

  /**
   * @param {CallNode} [node]
   * @param {string} [gesture]
   */
  #zoom(node, gesture) {
    const { state, update } = this.scene;
    hideTip();
    if (node) update(state.inverted ? { leafZoom: node.path } : { zoom: node.path }, gesture);
  }

  #zoomOut() {
    const { zoomed, zoomedCall, update } = this.scene;
    if (zoomed.parent) this.#zoom(zoomed.parent);
    else update({ zoom: zoomedCall.parent?.path ?? "" });
  }

  /** The box that the keys move from: the cursor's, or the zoomed one if that is out of sight. */
  get #cursorBox() {
    const node = this.scene.tree.descend(this.#cursor);
    const box = this.#rows[node.depth]?.find((it) => it.node === node);
    return box ?? this.#rows[this.scene.zoomed.depth][0];
  }

  /** @param {number} direction */
  #moveAlong(direction) {
    const box = this.#cursorBox;
    const row = this.#rows[box.node.depth];
    this.#moveTo(row[row.indexOf(box) + direction]);
  }

  /** @param {number} direction */
  #moveAcross(direction) {
    const { node } = this.#cursorBox;
    this.#moveTo(this.#rows[node.depth + direction]
      ?.find((box) => box.node === node.parent || box.node.parent === node));
  }

  /** @param {Box} [box] */
  #moveTo(box) {
    if (!box) return;
    const bottom = (box.node.depth + 1) * FRAME_HEIGHT;
    this.#select(box.node, "flame keys");
    this.surface.reveal(bottom - FRAME_HEIGHT, bottom);
    showTip(() => this.#cursorTip());
    announce(spokenTip(this.#tipOf(box.node)));
  }

  #cursorTip() {
    if (!this.scene.entries.length) return undefined;
    const { node, x } = this.#cursorBox;
    const { left, top } = this.surface.content.getBoundingClientRect();
    const clientY = top + (node.depth + 1) * FRAME_HEIGHT;
    return { tip: this.#tipOf(node), clientX: left + x, clientY };
  }
}
