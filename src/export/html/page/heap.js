// Sampled heap blocks, and how much they hold over time.

import { peakOf } from "./curve.js";
import { unpackTime } from "./unpack.js";

/** @typedef {import("./unpack.js").Table<import("./unpack.js").BlockColumn>} Blocks */

export class Heap {
  /** @param {Blocks} blocks in order of their start */
  constructor(blocks) {
    const end = blocks.end.map(unpackTime);
    this.blocks = { ...blocks, end };
    this.byEnd = Uint32Array.from(end.keys())
      .filter((row) => end[row] < Infinity)
      .sort((a, b) => end[a] - end[b]);
    this.total = this.curve(() => true);

    const recordings = [...new Set(blocks.recording)];
    /** @param {number} id */
    const totalOf = (id) =>
      (recordings.length > 1 ? this.curve((row) => blocks.recording[row] === id) : this.total);
    this.totalsByRecording = new Map(recordings.map((id) => [id, totalOf(id)]));
  }

  /**
   * When each recording peaked: separate recordings that were merged each have their own instant.
   * @param {import("./recording.js").Range} range
   */
  peakTimes(range) {
    /** @type {number[]} */
    const times = [];
    for (const [id, curve] of this.totalsByRecording) times[id] = peakOf(curve, range).time;
    return times;
  }

  /**
   * An instant's value is what is held after all its allocations and frees.
   * @param {(row: number) => boolean} counts
   * @returns {import("./curve.js").Curve}
   */
  curve(counts) {
    const { start, end, bytes } = this.blocks;
    const { byEnd } = this;
    const time = new Float64Array(start.length + byEnd.length);
    const value = new Float64Array(time.length);
    let steps = 0;
    for (let born = 0, freed = 0, held = 0; born + freed < time.length;) {
      const frees = born === start.length || end[byEnd[freed]] < start[born];
      const row = frees ? byEnd[freed++] : born++;
      if (!counts(row)) continue;
      const now = frees ? end[row] : start[row];
      if (now !== time[steps - 1]) time[steps++] = now;
      held += frees ? -bytes[row] : bytes[row];
      value[steps - 1] = held;
    }
    return { time: time.subarray(0, steps), value: value.subarray(0, steps) };
  }
}
