// One of the recordings, with the parts of the state that are its own.

import { byId } from "./dom.js";
import { stackHasAny } from "./functions.js";
import { Memo } from "./scene.js";

/** @typedef {import("./recording.js").Range} Range */

export class Side {
  #marks = new Memo();
  #taskMarks = new Memo();

  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./recording.js").Recording} recording
   */
  constructor(scene, recording) {
    this.scene = scene;
    this.recording = recording;
    this.isBaseline = recording !== scene.recording;
    this.idPrefix = this.isBaseline ? "baseline-" : "";
  }

  /** @param {string} id without the prefix */
  element(id) {
    return byId(this.idPrefix + id, HTMLElement);
  }

  get range() {
    return this.scene.state[this.isBaseline ? "baselineRange" : "range"];
  }

  get window() {
    return this.scene.state[this.isBaseline ? "baselineWindow" : "window"];
  }

  get counted() {
    return this.scene.measurement.sides[Number(this.isBaseline)];
  }

  /** @param {Range | null} range */
  changeOfRange(range) {
    return this.isBaseline ? { baselineRange: range } : { range };
  }

  /** @param {Range | null} window */
  changeOfWindow(window) {
    return this.isBaseline ? { baselineWindow: window } : { window };
  }

  /** A flag for each activity: whether it holds the selected function, or else a match. */
  get marks() {
    return this.#marksOf(this.recording, this.#marks);
  }

  /** The same for the activities of tasks. */
  get taskMarks() {
    return this.recording.tasks && this.#marksOf(this.recording.tasks, this.#taskMarks);
  }

  /**
   * @param {import("./recording.js").Recording} recording
   * @param {Memo} memo
   */
  #marksOf(recording, memo) {
    const { selected, matches, matchedThreads, code } = this.scene;
    return memo.of([selected ?? matches, selected ?? matchedThreads], () => {
      const flags = selected ? Uint8Array.from(code.funcs, (f) => +(f === selected)) : matches;
      const threads = selected ? null : matchedThreads;
      return (flags || threads) && recording.flagActivities(
        (stack) => flags !== null && stackHasAny(stack, flags), threads);
    });
  }
}
