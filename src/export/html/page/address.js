// Keeps the state in the address, with one step of the browser's history for each gesture.

import { formatState, parseState } from "./state.js";

/** @typedef {import("./state.js").State} State */

/** A step is added once the change is drawn, which it would slow. */
const STEP_DELAY_MSEC = 100;
/** Browsers refuse to rewrite the address as often as a drag changes the state. */
const REWRITE_DELAY_MSEC = 350;
/** Tells the steps that were made here from an address that was typed. */
const OWN_STEP = "sprof";

export class Address {
  #gesture = "";
  #pendingWrite = 0;
  #isNewStep = false;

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
      this.#isNewStep = false;
      this.#flush();
      arrive(this.state);
    });
  }

  #flush() {
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = 0;
    const fragment = formatState(this.state, this.profile);
    if (this.#isNewStep) history.pushState(OWN_STEP, "", fragment);
    else history.replaceState(OWN_STEP, "", fragment);
    this.#isNewStep = false;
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
    if (formatState(state, this.profile) === formatState(this.state, this.profile)) return;
    const differs = this.#stepOf(state) !== this.#stepOf(this.state);
    if (differs && (!gesture || gesture !== this.#gesture)) {
      if (this.#pendingWrite) this.#flush();
      this.#isNewStep = true;
    }
    this.#pendingWrite ||=
      setTimeout(() => this.#flush(), this.#isNewStep ? STEP_DELAY_MSEC : REWRITE_DELAY_MSEC);
    if (differs) this.#gesture = gesture;
    this.state = state;
  }
}

let gestures = 0;

/** A name for a gesture that begins now. */
export function newGesture() {
  return String(++gestures);
}
