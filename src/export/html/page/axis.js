// Where a time lies on the timeline.

import { clamp } from "./dom.js";

const COMMAND_LABELS = 240;
const WIDE_LABELS = 164;
const NARROW_LABELS = 96;
const RIGHT_MARGIN = 4;
const TICK_SPACING = 90;

export const LABEL_INDENT = 12;

export class Axis {
  /**
   * @param {import("./recording.js").Range} shown
   * @param {number} fullWidth with the labels
   * @param {boolean} hasCommands in its labels
   */
  constructor({ from, to }, fullWidth, hasCommands) {
    this.from = from;
    this.to = to;
    this.left = fullWidth > 4 * WIDE_LABELS ? WIDE_LABELS : NARROW_LABELS;
    if (hasCommands) this.left = clamp(Math.round(fullWidth / 3), this.left, COMMAND_LABELS);
    this.width = Math.max(1, fullWidth - this.left - RIGHT_MARGIN);
    this.usecPerPixel = (to - from) / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + (time - this.from) / this.usecPerPixel;
  }

  /**
   * The roundest time within a pixel of x.
   * @param {number} x
   */
  timeAt(x) {
    const step = 10 ** Math.max(0, Math.floor(Math.log10(2 * this.usecPerPixel)));
    const time = this.from + (x - this.left) * this.usecPerPixel;
    return clamp(Math.round(time / step) * step, this.from, this.to);
  }

  /** Round times, far enough apart to be labelled. */
  ticks() {
    const least = Math.max(1, TICK_SPACING * this.usecPerPixel);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.from / step);
    const count = Math.floor(this.to / step) - first + 1;
    return Array.from({ length: count }, (_, index) => (first + index) * step);
  }
}
