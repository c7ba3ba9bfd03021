// The call tree. A node finds its children when first asked, so only what is drawn is built.

import { THREAD } from "./code.js";
import { costOf } from "./measure.js";

/** @typedef {import("./measure.js").Entry} Entry */

/**
 * @typedef {object} TreeShape
 * @property {import("./code.js").Code} code
 * @property {boolean} inverted
 * @property {boolean} split
 * @property {import("./measure.js").Cost} total the cost of the root
 */

export class CallNode {
  /** @type {CallNode[] | undefined} */
  #children;

  /**
   * @param {TreeShape} shape
   * @param {Entry[]} entries the stacks that pass through it
   * @param {CallNode} [parent]
   * @param {import("./code.js").Func} [func] none for the root
   */
  constructor(shape, entries, parent, func) {
    this.shape = shape;
    /** @type {Entry[]} */
    this.entries = entries;
    this.parent = parent;
    this.func = func;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    const isWhole = parent && parent.entries.length === entries.length;
    /** @type {import("./measure.js").Cost} */
    this.cost = parent ? (isWhole ? parent.cost : costOf(entries)) : shape.total;
  }

  /**
   * Where in the entry's stack this node lies.
   * @param {Entry} entry
   */
  #position(entry) {
    return this.shape.inverted ? this.#steps - 1 : entry.funcs.length - this.#steps;
  }

  /** How many frames lead to here, this one included; -1 above the threads. */
  get #steps() {
    return this.shape.split ? this.depth - 1 : this.depth;
  }

  /**
   * Undefined for the root and for a thread.
   * @param {Entry} entry
   * @returns {import("./code.js").Frame | undefined}
   */
  frameIn(entry) {
    return this.shape.code.frames[entry.frames[this.#position(entry)]];
  }

  get kind() {
    return this.frameIn(this.entries[0])?.kind ?? THREAD;
  }

  /** The stacks whose leaf this is. */
  get ownEntries() {
    return this.entries.filter((entry) => this.#position(entry) === 0);
  }

  /** Heaviest first. */
  get children() {
    this.#children ??= [...this.#entriesByChild()]
      .map(([id, entries]) => new CallNode(this.shape, entries, this, this.shape.code.funcs[id]))
      .sort((a, b) => b.cost.weight - a.cost.weight);
    return this.#children;
  }

  #entriesByChild() {
    const { inverted } = this.shape;
    const steps = this.#steps;
    /** @type {Map<number, Entry[]>} */
    const groups = new Map();
    /** @type {Entry[]} */
    let group = [];
    let groupId = -1;
    for (const entry of this.entries) {
      const { funcs } = entry;
      if (steps === funcs.length) continue;
      const id = steps < 0 ? entry.root : funcs[inverted ? steps : funcs.length - 1 - steps];
      if (id !== groupId) groups.set((groupId = id), (group = groups.get(id) ?? []));
      group.push(entry);
    }
    return groups;
  }

  /** The keys of the functions from the root down to here, joined by dots. */
  get path() {
    const keys = [];
    for (let node = /** @type {CallNode} */ (this); node.parent && node.func; node = node.parent) {
      keys.push(node.func.key);
    }
    return keys.reverse().join(".");
  }

  /**
   * The node at the end of the path, or as far along it as there is one.
   * @param {string} path
   */
  descend(path) {
    let node = /** @type {CallNode} */ (this);
    for (const key of path ? path.split(".") : []) {
      const next = node.children.find((child) => child.func?.key === key);
      if (!next) break;
      node = next;
    }
    return node;
  }
}
