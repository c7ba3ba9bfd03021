// Opens the profile, and keeps the views and the address in step with the state.

import { Address } from "./address.js";
import { Controls } from "./controls.js";
import { Details } from "./details.js";
import { byId, onKeys } from "./dom.js";
import { Flame } from "./flame.js";
import { Focus } from "./focus.js";
import { showHeader } from "./header.js";
import { isTime } from "./measure.js";
import { OwnTable } from "./own.js";
import { showProcesses } from "./processes.js";
import { openProfile } from "./recording.js";
import { Scene } from "./scene.js";
import { Side } from "./side.js";
import { Summary } from "./summary.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { hideTip, refreshTip } from "./tooltip.js";
import { unpackRecordings } from "./unpack.js";
import { WaitTable } from "./waits.js";

class Viewer {
  #pendingFrame = 0;
  #focus = new Focus();
  #prefersDark = matchMedia("(prefers-color-scheme: dark)");

  /** @param {import("./recording.js").Profile} profile */
  constructor(profile) {
    this.address = new Address(profile, (state) => this.#show(state));
    const scene = this.scene =
      new Scene(profile, this.address.state, (change, gesture) => this.#update(change, gesture));
    const sides = [profile.current, profile.baseline].flatMap((it) => it ?? [])
      .map((recording) => new Side(scene, recording));
    byId("baseline", HTMLElement).hidden = !profile.baseline;
    byId("viewer", HTMLElement).classList.toggle("compares", scene.compares);
    this.controls = new Controls(scene);
    this.timelines = sides.map((side) => new Timeline(side));
    this.summaries = sides.map((side) => new Summary(side));
    this.flame = new Flame(scene);
    this.ownTable = new OwnTable(scene);
    this.waitTable = new WaitTable(scene);
    this.table = new FunctionTable(scene);
    this.details = new Details(scene);
    showProcesses(profile.current, this.timelines[0].lanes.ranked);

    this.#prefersDark.addEventListener("change", () => this.#update({}));
    byId("theme", HTMLElement).addEventListener("click", () => this.#switchTheme());
    onKeys(document.documentElement, {
      "/": () => this.controls.search.select(),
      "?": () => byId("help-button", HTMLElement).click(),
      c: () => this.controls.toggle("mine"),
      d: () => this.#switchTheme(),
      f: () => this.controls.toggle("table"),
      i: () => this.controls.toggle("inverted"),
      j: () => this.timelines[0].showNextJump(),
      m: () => this.controls.nextMetric(),
      s: () => this.controls.nextState(),
      t: () => this.controls.toggle("split"),
      Escape: () => this.#clearOne(),
    });
  }

  /** @type {import("./state.js").Update} */
  #update(change, gesture = "") {
    const state = { ...this.scene.state, ...change };
    this.address.write(state, gesture);
    this.#show(state);
  }

  /** @param {import("./state.js").State} state */
  #show(state) {
    this.scene.state = state;
    if (!this.#pendingFrame) this.#pendingFrame = requestAnimationFrame(() => this.draw());
  }

  #switchTheme() {
    this.#update({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
  }

  #clearOne() {
    const { search, selected, zoom, leafZoom, range, baselineRange } = this.scene.state;
    const popover = document.querySelector(":popover-open");
    hideTip();
    if (popover instanceof HTMLElement) popover.hidePopover();
    else if (search) this.#update({ search: "" });
    else if (document.activeElement === this.controls.search) this.controls.search.blur();
    else if (selected) this.#update({ selected: "" });
    else if (leafZoom) this.#update({ leafZoom: "" });
    else if (zoom) this.#update({ zoom: "" });
    else if (range || baselineRange) this.#update({ range: null, baselineRange: null });
    else this.#update({ window: null, baselineWindow: null });
  }

  #whyNothing() {
    const { state, recording, hasStates } = this.scene;
    const what = isTime(state.metric) ? `no ${state.metric}` : "no memory for this metric";
    const { selection, state: onlyState } = recording.view;
    if (state.range || state.thread || (hasStates && state.state)) {
      return `There ${isTime(state.metric) ? "are" : "is"} ${what} in this selection.`;
    }
    const filtered = selection || onlyState || recording.isCut;
    return `This profile holds ${what}${filtered ? " under the options it was written with" : ""}.`;
  }

  draw() {
    const { state, measurement } = this.scene;
    const isEmpty = !measurement.entries.length;
    this.#pendingFrame = 0;
    this.#focus.remember();
    document.documentElement.dataset.theme =
      state.theme || (this.#prefersDark.matches ? "dark" : "light");
    byId("viewer", HTMLElement).hidden = false;
    byId("nothing", HTMLElement).textContent = isEmpty ? this.#whyNothing() : "";
    byId("results", HTMLElement).hidden = isEmpty;
    byId("side", HTMLElement).hidden = !state.table && !this.scene.selected;
    byId("table-pane", HTMLElement).hidden = !state.table;

    for (const part of [this.controls, ...this.summaries, ...this.timelines]) part.draw();
    // The graph reads its size, which is slow once the tables have changed.
    this.flame.draw();
    if (state.table) this.ownTable.draw();
    if (state.table) this.waitTable.draw();
    if (state.table) this.table.draw();
    this.details.draw();
    this.#focus.restore();
    this.table.keepSelectionInSight();
    this.flame.keepCursorInSight();
    refreshTip();
  }
}

try {
  const profile = openProfile(await unpackRecordings(byId("profile", HTMLElement).textContent));
  showHeader(profile);
  new Viewer(profile).draw();
  byId("problem", HTMLElement).hidden = true;
} catch (error) {
  byId("problem", HTMLElement).textContent = document.getElementById("end")
    ? `The profile cannot be shown (${error}). ` +
      "The file may be damaged, or the browser older than 2024."
    : "This file is damaged: it was cut short. Copy it again, or write it anew.";
} finally {
  document.body.ariaBusy = "false";
}
