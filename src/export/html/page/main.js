// Opens the profile, and keeps the views and the address in step with the state.

import { Controls } from "./controls.js";
import { Details } from "./details.js";
import { byId, onKeys } from "./dom.js";
import { Flame } from "./flame.js";
import { showHeader } from "./header.js";
import { showProcesses } from "./processes.js";
import { openProfile } from "./recording.js";
import { Scene } from "./scene.js";
import { formatState, parseState } from "./state.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { hideTip } from "./tooltip.js";
import { unpackRecordings } from "./unpack.js";

/** A state that lasts this long becomes a step in the browser's history. */
const HISTORY_DELAY_MSEC = 250;

class Viewer {
  #pendingFrame = 0;
  #pendingAddress = 0;
  #prefersDark = matchMedia("(prefers-color-scheme: dark)");

  /** @param {import("./recording.js").Profile} profile */
  constructor(profile) {
    const readAddress = () => parseState(location.hash, profile.current);
    this.scene = new Scene(profile, readAddress(), (change) => this.#update(change));
    this.controls = new Controls(this.scene);
    this.timeline = new Timeline(this.scene);
    this.flame = new Flame(this.scene);
    this.table = new FunctionTable(this.scene);
    this.details = new Details(this.scene);
    showProcesses(profile.current, this.timeline.lanes.ranked);

    addEventListener("popstate", () => this.#update(readAddress()));
    this.#prefersDark.addEventListener("change", () => this.#update({}));
    byId("theme", HTMLElement).addEventListener("click", () => this.#switchTheme());
    onKeys(document.documentElement, {
      "/": () => this.controls.search.select(),
      "?": () => byId("help-button", HTMLElement).click(),
      d: () => this.#switchTheme(),
      f: () => this.controls.toggle("table"),
      i: () => this.controls.toggle("inverted"),
      j: () => this.timeline.showNextJump(),
      m: () => this.controls.nextMetric(),
      s: () => this.controls.nextState(),
      t: () => this.controls.toggle("split"),
      Escape: () => this.#clearOne(),
    });
  }

  /** @type {import("./state.js").Update} */
  #update(change) {
    this.scene.state = { ...this.scene.state, ...change };
    if (!this.#pendingFrame) this.#pendingFrame = requestAnimationFrame(() => this.draw());
    clearTimeout(this.#pendingAddress);
    this.#pendingAddress = setTimeout(() => this.#writeAddress(), HISTORY_DELAY_MSEC);
  }

  #writeAddress() {
    const { state, recording } = this.scene;
    const fragment = formatState(state, recording);
    if (fragment !== formatState(parseState(location.hash, recording), recording)) {
      history.pushState(null, "", fragment);
    }
  }

  #switchTheme() {
    this.#update({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  }

  #clearOne() {
    const { search, selected, zoom, range } = this.scene.state;
    const popover = document.querySelector(":popover-open");
    hideTip();
    if (popover instanceof HTMLElement) popover.hidePopover();
    else if (search) this.#update({ search: "" });
    else if (document.activeElement === this.controls.search) this.controls.search.blur();
    else if (selected) this.#update({ selected: "" });
    else if (zoom) this.#update({ zoom: "" });
    else this.#update(range ? { range: null } : { window: null });
  }

  #whyNothing() {
    const { state, recording, hasStates } = this.scene;
    const what = state.metric === "samples" ? "no samples" : "no memory for this metric";
    const { thread, state: onlyState } = recording.view;
    if (state.range || state.thread || (hasStates && state.state)) {
      return `There ${state.metric === "samples" ? "are" : "is"} ${what} in this selection.`;
    }
    const filtered = thread || onlyState || recording.isCut;
    return `This profile holds ${what}${filtered ? " under the options it was written with" : ""}.`;
  }

  draw() {
    const { state, measurement } = this.scene;
    const isEmpty = !measurement.entries.length;
    this.#pendingFrame = 0;
    document.documentElement.dataset.theme =
      state.theme || (this.#prefersDark.matches ? "dark" : "light");
    byId("viewer", HTMLElement).hidden = false;
    byId("nothing", HTMLElement).textContent = isEmpty ? this.#whyNothing() : "";
    byId("results", HTMLElement).hidden = isEmpty;
    byId("side", HTMLElement).hidden = !state.table;

    this.controls.draw();
    this.timeline.draw();
    this.flame.draw();
    if (!state.table) return;
    this.table.draw();
    this.details.draw();
  }
}

try {
  const profile = openProfile(await unpackRecordings(byId("profile", HTMLElement).textContent));
  showHeader(profile);
  new Viewer(profile).draw();
  byId("problem", HTMLElement).hidden = true;
} catch (error) {
  byId("problem", HTMLElement).textContent = `The profile cannot be shown (${error}). ` +
    "The file may be damaged, or the browser older than 2024.";
} finally {
  document.body.ariaBusy = "false";
}
