// What was recorded, unpacked: threads, and the samples and memory events of their activities.

import { Code, THREAD } from "./code.js";
import { Heap } from "./heap.js";
import { unpackTable, unpackTime } from "./unpack.js";

/**
 * @typedef {object} Thread
 * @property {number} index in Recording.threads
 * @property {number} pid
 * @property {number} tid
 * @property {string} name
 * @property {string} label
 * @property {string} command
 * @property {string} cgroup empty if all threads are in one
 * @property {import("./code.js").Func} root the frame that stands for it when threads are apart
 */

/**
 * It holds `from` and ends just before `to`.
 * @typedef {{from: number, to: number}} Range
 */

/** @typedef {{code: Code, current: Recording, baseline?: Recording}} Profile */

/** The state of an activity is a phase of analysis/phase.h. */
export const [ON_CPU, WAITING, QUEUED] = [0, 1, 2];
export const PHASES = [ON_CPU, WAITING, QUEUED];

/** The phases that each word of --state selects. */
export const STATES = new Map([
  ["running", [ON_CPU, QUEUED]], ["cpu", [ON_CPU]], ["queued", [QUEUED]], ["waiting", [WAITING]],
]);

export class Recording {
  /**
   * @param {import("./unpack.js").PackedRecording} packed
   * @param {Code} code
   */
  constructor(packed, code) {
    const { about, view, strings } = packed;
    this.about = about;
    this.view = view;
    this.strings = strings;
    /** @type {Range} what was asked for; it may have no end */
    this.bounds = { from: view.from, to: unpackTime(view.to) };
    /** @type {Range} what the timeline covers */
    this.extent = { from: about.start, to: Math.max(about.end, about.start + 1) };
    this.isCut = this.bounds.from > 0 || this.bounds.to < Infinity;
    this.stacks = code.addStacks(packed);
    this.threads = unpackThreads(packed, code);
    this.activities = unpackTable(packed.activities);
    this.spans = unpackTable(packed.spans);
    this.levels = unpackTable(packed.levels);
    this.growth = unpackTable(packed.growth);
    this.jumps = unpackTable(packed.jumps);
    this.heap = new Heap(unpackTable(packed.blocks));

    /** @type {import("./unpack.js").Metric[]} */
    this.metrics = about.mode === "heap" ? ["peak", "live", "alloc"] : ["samples"];
    if (about.tracksResident) this.metrics.push("rss");
    /** By phase. Time on a CPU is just "running" where no queued time stands beside it. */
    this.phaseNames =
      [about.queueingMatters || view.state === "cpu" ? "on CPU" : "running", "waiting", "queued"];
  }

  /**
   * A flag for each activity id: whether its stack passes the test.
   * @param {(stack: import("./code.js").Stack) => boolean} test
   */
  flagActivities(test) {
    const passes = this.stacks.map(test);
    const flags = new Uint8Array(this.activities.stack.length + 1);
    this.activities.stack.forEach((stack, row) => (flags[row + 1] = Number(passes[stack - 1])));
    return flags;
  }
}

/**
 * @param {import("./unpack.js").PackedRecording} packed
 * @param {Code} code
 * @returns {Thread[]}
 */
function unpackThreads({ threads, strings }, code) {
  const table = unpackTable(threads);
  return Array.from(table.tid, (tid, index) => {
    const pid = table.pid[index];
    const name = strings[table.name[index]];
    const label = `${name || "thread"} (${tid || `of ${pid}`})`;
    // Only its name can match a thread of another recording.
    const rootName = code.compares && name ? name : label;
    const root = code.addFunc({ name: rootName, path: "", module: "", kind: THREAD }, "thread");
    const command = strings[table.command[index]];
    const cgroup = strings[table.cgroup?.[index] ?? 0];
    return { index, pid, tid, name, label, command, cgroup, root };
  });
}

/**
 * @param {Thread} thread
 * @param {string} wanted a name or a tid, as for --thread; empty for all
 */
export function threadMatches(thread, wanted) {
  return !wanted || thread.name === wanted || String(thread.tid) === wanted;
}

/**
 * @param {import("./unpack.js").PackedRecording[]} packed
 * @returns {Profile}
 */
export function openProfile(packed) {
  const code = new Code(packed.length > 1);
  const [current, baseline] = packed.map((part) => new Recording(part, code));
  return { code, current, baseline };
}
