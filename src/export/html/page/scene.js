// What the views draw: the state, and cached values derived from it.

import { formatBytes, formatCount, formatDuration, formatShare, formatSigned } from "./format.js";
import { findFunctions, stackHasAny, sumFunctions } from "./functions.js";
import { costOf, measure } from "./measure.js";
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
  #tree = new Memo();
  #sums = new Memo();
  #matches = new Memo();
  #matched = new Memo();
  #marks = new Memo();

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

  /** Only wall mode has waiting samples. */
  get hasStates() {
    return this.state.metric === "samples" && this.recording.about.mode === "wall";
  }

  get measurement() {
    const { metric, range, thread, split } = this.state;
    const state = this.hasStates ? this.state.state : "";
    return this.#measurement.of([metric, range, thread, state, split], () =>
      measure(this.profile, { metric, range, thread, state, split }));
  }

  get tree() {
    const { code, measurement, state: { inverted, split } } = this;
    return this.#tree.of([measurement, inverted], () =>
      new CallNode({ code, inverted, split }, measurement.entries));
  }

  get sums() {
    const { entries } = this.measurement;
    return this.#sums.of([entries], () => sumFunctions(this.code, entries));
  }

  get selected() {
    return this.code.byKey.get(this.state.selected);
  }

  /** A flag for each function, while there is a search. */
  get matches() {
    const { search } = this.state;
    return this.#matches.of([search], () => (search ? findFunctions(this.code, search) : null));
  }

  /** The cost of the stacks that hold a match. */
  get matched() {
    const { matches, measurement: { entries } } = this;
    return this.#matched.of([matches, entries], () =>
      matches && costOf(entries.filter((entry) => stackHasAny(entry, matches))));
  }

  /** A flag for each activity: whether its stack holds the selected function, or else a match. */
  get marks() {
    const { selected, matches } = this;
    return this.#marks.of([selected ?? matches], () => {
      const flags = selected ? Uint8Array.from(this.code.funcs, (f) => +(f === selected)) : matches;
      return flags && this.recording.flagActivities((stack) => stackHasAny(stack, flags));
    });
  }

  get formatAmount() {
    return this.state.metric === "samples" ? formatDuration : formatBytes;
  }

  /**
   * How a time divides among the phases, where the queue has a part in it that matters.
   * @param {Cost} cost
   * @returns {[string, string][]}
   */
  phasesOf({ amount, queued, waiting }) {
    if (!queued || !this.recording.about.queueingMatters) return [];
    return Object.entries({ "On CPU": amount - queued - waiting, Queued: queued, Waiting: waiting })
      .filter(([, usec]) => usec >= 1).map(([name, usec]) => [name, formatDuration(usec)]);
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
      return `${change} · from ${this.formatAmount(cost.before)} to ${amount}`;
    }
    const samples = cost.samples ? ` · ${formatCount(cost.samples, "sample")}` : "";
    return `${amount} · ${this.shareOf(cost)}${samples}`;
  }
}
