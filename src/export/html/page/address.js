// Keeps the state in the address, with one step of the browser's history for each gesture.

import { formatState, parseState } from "./state.js";

/** @typedef {import("./state.js").State} State */

/** Browsers refuse to rewrite the address as often as a drag changes the state. */
const REWRITE_DELAY_MSEC = 250;
/** Tells the steps that were made here from an address that was typed. */
const OWN_STEP = "sprof";

export class Address {
  #gesture = "";
  #pendingRewrite = 0;

  /**
   * @param {import("./recording.js").Profile} profile
   * @param {(state: State) => void} arrive after Back, Forward or a typed address
   */
  constructor(profile, arrive) {
    this.profile = profile;
    this.state = parseState(location.hash, profile);
    history.replaceState(OWN_STEP, "");
    addEventListener("popstate", (event) => {
      const state = parseState(location.hash, profile);
      this.state = event.state === OWN_STEP ? { ...state, theme: this.state.theme } : state;
      this.#gesture = "";
      this.#rewrite();
      arrive(this.state);
    });
  }

  #rewrite() {
    clearTimeout(this.#pendingRewrite);
    this.#pendingRewrite = 0;
    history.replaceState(OWN_STEP, "", formatState(this.state, this.profile));
  }

  /** @param {State} state */
  #stepOf(state) {
    return formatState({ ...state, theme: "" }, this.profile);
  }

  /**
   * @param {State} state
   * @param {string} gesture changes in a row that name the same one are one step
   */
  write(state, gesture) {
    const differs = this.#stepOf(state) !== this.#stepOf(this.state);
    if (differs && (!gesture || gesture !== this.#gesture)) {
      if (this.#pendingRewrite) this.#rewrite();
      history.pushState(OWN_STEP, "", formatState(state, this.profile));
    } else {
      this.#pendingRewrite ||= setTimeout(() => this.#rewrite(), REWRITE_DELAY_MSEC);
    }
    if (differs) this.#gesture = gesture;
    this.state = state;
  }
}

let gestures = 0;

/** A name for a gesture that begins now. */
export function newGesture() {
  return String(++gestures);
}
