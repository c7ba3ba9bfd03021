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
 * @property {string} title its name or, if that is only its program's, its command in brief
 * @property {boolean} idle it only idled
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

/** Starts a filter for the threads of the processes whose commands hold the rest. */
export const BY_COMMAND = "command:";

export class Recording {
  /** @type {import("./code.js").Stack[] | undefined} */
  #ownStacks;

  /**
   * @param {import("./unpack.js").PackedRecording} packed
   * @param {Code} code
   * @param {Recording} [later] for a baseline, the recording that it is compared with
   */
  constructor(packed, code, later) {
    const { about, view, strings } = packed;
    this.about = about;
    this.view = view;
    this.strings = strings;
    /** @type {Range} what was asked for; it may have no end */
    this.bounds = { from: view.from, to: unpackTime(view.to) };
    /** @type {Range} what the timeline covers */
    this.extent = { from: about.start, to: Math.max(about.end, about.start + 1) };
    this.isCut = this.bounds.from > 0 || this.bounds.to < Infinity;
    /** @type {number} */
    this.firstFrame = code.frames.length;
    this.stacks = code.addStacks(packed, later?.firstFrame ?? 0);
    this.code = code;
    this.hasMixedStacks = this.stacks.some((stack) => stack.leaf);
    this.threads = unpackThreads(packed, code);
    this.hasProcesses = this.threads.some(({ pid }) => pid !== this.threads[0].pid);
    this.activities = unpackTable(packed.activities);
    this.spans = unpackTable(packed.spans);
    this.levels = unpackTable(packed.levels);
    this.growth = unpackTable(packed.growth);
    this.changes = packed.changes && unpackTable(packed.changes);
    this.jumps = unpackTable(packed.jumps);
    this.heap = new Heap(unpackTable(packed.blocks));
    this.leaks = packed.leaks && unpackTable(packed.leaks);
    this.holders = packed.waits && unpackTable(packed.waits.holders);
    this.locks = new Set(packed.waits?.locks);
    /** @type {Recording | undefined} */
    this.tasks = packed.tasks && new Recording(packed.tasks, code, later?.tasks);

    /** @type {import("./unpack.js").Metric[]} */
    this.metrics = about.mode === "heap" ? ["peak", "live", "alloc", "leaked"] : ["samples"];
    if (this.tasks) this.metrics.push("tasks");
    if (about.tracksResident) this.metrics.push("rss");
    /** By phase. Time on a CPU is just "running" where no queued time stands beside it. */
    this.phaseNames =
      [about.queueingMatters || view.state === "cpu" ? "on CPU" : "running", "waiting", "queued"];
  }

  /** The same stacks with only the user's own frames. */
  get ownStacks() {
    return (this.#ownStacks ??= this.stacks.map((stack) => this.code.ownPartOf(stack)));
  }

  /**
   * A flag for each activity id: whether its stack passes the test, or its thread is one of these.
   * @param {(stack: import("./code.js").Stack) => boolean} test
   * @param {Set<Thread> | null} threads
   */
  flagActivities(test, threads) {
    const { stack, thread } = this.activities;
    const passes = this.stacks.map(test);
    const chosen = this.threads.map((it) => threads?.has(it));
    const flags = new Uint8Array(stack.length + 1);
    for (let row = 0; row < stack.length; row++) {
      flags[row + 1] = passes[stack[row] - 1] || chosen[thread[row] - 1] ? 1 : 0;
    }
    return flags;
  }
}

/**
 * @param {import("./unpack.js").PackedRecording} packed
 * @param {Code} code
 * @returns {Thread[]}
 */
function unpackThreads({ threads, strings, briefCommands }, code) {
  const table = unpackTable(threads);
  const briefs = new Map(briefCommands);
  const hasProcesses = table.pid.some((pid) => pid !== table.pid[0]);
  return Array.from(table.tid, (tid, index) => {
    const pid = table.pid[index];
    const name = strings[table.name[index]];
    const label = `${name || "thread"} (${tid || `of ${pid}`})`;
    // Only its name can match a thread of another recording.
    const rootName = code.compares && name ? name : label;
    const root = code.addFunc({ name: rootName, path: "", module: "", kind: THREAD }, "thread");
    const command = strings[table.command[index]];
    const cgroup = strings[table.cgroup?.[index] ?? 0];
    const brief = hasProcesses && briefs.get(table.command[index])?.replace(" ... ", " ");
    const title = brief && (tid === pid || command.includes(name)) ? brief : name;
    const idle = table.idle[index] === 1;
    return { index, pid, tid, name, label, command, title, idle, cgroup, root };
  });
}

/**
 * @param {Thread} thread
 * @param {string} wanted a name, a tid or a part of a command; empty for all
 */
export function threadMatches(thread, wanted) {
  if (wanted.startsWith(BY_COMMAND) && thread.name !== wanted) {
    return thread.command.toLowerCase().includes(wanted.slice(BY_COMMAND.length).toLowerCase());
  }
  return !wanted || thread.name === wanted || String(thread.tid) === wanted;
}

/**
 * @param {import("./unpack.js").PackedRecording[]} packed
 * @returns {Profile}
 */
export function openProfile(packed) {
  const code = new Code(packed.length > 1);
  const current = new Recording(packed[0], code);
  const baseline = packed[1] && new Recording(packed[1], code, current);
  if (baseline && !baseline.tasks) current.metrics = current.metrics.filter((it) => it !== "tasks");
  return { code, current, baseline };
}
