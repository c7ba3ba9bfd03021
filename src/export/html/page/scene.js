// What the views draw: the state, and cached values derived from it.

import {
  formatAverage, formatBytes, formatCount, formatDuration, formatShare, formatSigned,
} from "./format.js";
import { stackHasAny, sumFunctions } from "./functions.js";
import { costOf, isNoise, isTime, measure } from "./measure.js";
import { findFunctions, findThreads } from "./search.js";
import { CallNode } from "./tree.js";

/** @typedef {import("./recording.js").Profile} Profile */
/** @typedef {import("./measure.js").Cost} Cost */

/** Keeps the latest result of a function, and calls it again only when an input differs. */
export class Memo {
  /** @type {unknown[]} */
  #inputs = [];
  /** @type {unknown} */
  #result;

  /**
   * @template Result
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  of(inputs, compute) {
    if (inputs.length !== this.#inputs.length || inputs.some((it, i) => it !== this.#inputs[i])) {
      this.#inputs = inputs;
      this.#result = compute();
    }
    return /** @type {Result} */ (this.#result);
  }
}

export class Scene {
  #measurement = new Memo();
  #callTree = new Memo();
  #invertedTree = new Memo();
  #sums = new Memo();
  #matches = new Memo();
  #matched = new Memo();
  #matchedThreads = new Memo();

  /**
   * @param {Profile} profile
   * @param {import("./state.js").State} state
   * @param {import("./state.js").Update} update changes the state, and has it drawn
   */
  constructor(profile, state, update) {
    this.profile = profile;
    this.code = profile.code;
    this.recording = profile.current;
    this.compares = profile.code.compares;
    this.state = state;
    this.update = update;
  }

  get countsTasks() {
    return this.state.metric === "tasks";
  }

  /** Only wall mode has waiting samples of threads. */
  get hasStates() {
    return this.countsTasks ||
      (this.state.metric === "samples" && this.recording.about.mode === "wall");
  }

  /** What is held at an instant has no rate. */
  get hasRates() {
    return this.compares && !["peak", "live"].includes(this.state.metric);
  }

  get measurement() {
    const { metric, range, baselineRange, thread, split, mine } = this.state;
    const state = this.hasStates ? this.state.state : "";
    const rates = this.hasRates && this.state.rates;
    const filter = { metric, range, baselineRange, thread, state, split, mine, rates };
    return this.#measurement.of(Object.values(filter), () => measure(this.profile, filter));
  }

  /** From the callers down, even while the inverted tree is shown. */
  get callTree() {
    const { code, measurement, measurement: { total }, state: { split } } = this;
    return this.#callTree.of([measurement], () =>
      new CallNode({ code, inverted: false, split, total }, measurement.entries));
  }

  /** The node of the call tree that the zoom leads to. */
  get zoomedCall() {
    return this.callTree.descend(this.state.zoom);
  }

  /** The one that is shown. Inverted, it holds only the stacks of the zoom. */
  get tree() {
    const { code, state: { inverted, split } } = this;
    if (!inverted) return this.callTree;
    const { entries, cost: total } = this.zoomedCall;
    return this.#invertedTree.of([entries], () =>
      new CallNode({ code, inverted, split, total }, entries));
  }

  /** The node of that tree that fills its width. */
  get zoomed() {
    return this.state.inverted ? this.tree.descend(this.state.leafZoom) : this.zoomedCall;
  }

  /** The stacks that the tables count. */
  get entries() {
    return this.zoomed.entries;
  }

  get sums() {
    const { entries } = this;
    return this.#sums.of([entries], () => sumFunctions(this.code, entries));
  }

  get selected() {
    return this.code.byKey.get(this.state.selected);
  }

  get search() {
    return this.state.search.trim();
  }

  /** A flag for each function, unless there is no search or it finds only processes. */
  get matches() {
    const { search, code, matchedThreads } = this;
    return this.#matches.of([search], () => (search && findFunctions(code, search)) ||
      (search && !matchedThreads ? new Uint8Array(code.funcs.length) : null));
  }

  get matchedThreads() {
    const { search, profile } = this;
    return this.#matchedThreads.of([search], () => (search ? findThreads(profile, search) : null));
  }

  /** The cost of the stacks that hold a match. */
  get matched() {
    const { matches, measurement: { entries } } = this;
    return this.#matched.of([matches, entries], () =>
      matches && costOf(entries.filter((entry) => stackHasAny(entry, matches))));
  }

  /** @returns {(amount: number) => string} */
  get formatAmount() {
    const format = isTime(this.state.metric) ? formatDuration : formatBytes;
    if (!this.hasRates || !this.state.rates) return format;
    return (amount) => (amount ? `${format(Math.round(amount))}/s` : "0");
  }

  /**
   * Whether it changed by no more than sampling explains.
   * @param {Cost} cost
   */
  isNoise(cost) {
    return this.compares && isNoise(cost, this.measurement.sides, this.hasStates);
  }

  /**
   * How a time divides among the phases, where the queue has a part in it that matters.
   * @param {Cost} cost
   * @returns {[string, string][]}
   */
  phasesOf({ amount, queued, waiting }) {
    if (!queued || !(this.countsTasks || this.recording.about.queueingMatters)) return [];
    const [ran, ready] = this.countsTasks ? ["Running", "Ready"] : ["On CPU", "Queued"];
    return Object.entries({ [ran]: amount - queued - waiting, [ready]: queued, Waiting: waiting })
      .filter(([, usec]) => usec >= 1).map(([name, usec]) => [name, formatDuration(usec)]);
  }

  /**
   * How many tasks a time stands for.
   * @param {number} amount
   */
  averageOf(amount) {
    const [{ length, scale, recording }] = this.measurement.sides;
    return `${formatAverage(amount / scale / length)} ${recording.about.taskKind}s on average`;
  }

  /** @param {Cost} cost */
  shareOf(cost) {
    return formatShare(cost.amount, this.measurement.total.amount);
  }

  /**
   * The amount with its share and samples, or how it compares with the baseline.
   * @param {Cost} cost
   */
  describe(cost) {
    const amount = this.formatAmount(cost.amount);
    if (this.compares) {
      const change = formatSigned(cost.change, this.formatAmount);
      const noise = cost.change && this.isNoise(cost) ? " · within noise" : "";
      return `${change} · from ${this.formatAmount(cost.before)} to ${amount}${noise}`;
    }
    if (this.countsTasks) {
      return `${amount} · ${this.shareOf(cost)} · ${this.averageOf(cost.amount)}`;
    }
    const samples = cost.samples ? ` · ${formatCount(cost.samples, "sample")}` : "";
    return `${amount} · ${this.shareOf(cost)}${samples}`;
  }
}
