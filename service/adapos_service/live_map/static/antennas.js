// The arrays, on the map and in the list. They are built once and then recoloured, so that no click is lost.

import { html, svg } from "./dom.js";

const PITCH_PX = 17;
const CLUSTER_PX = 40;
const ROW = 8;

const mean = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

export class Antennas {
  #parts = []; // {element, ids, kind}: each takes the class of its antennas' condition
  #notes = [];
  #onClick;
  places = new Map(); // antenna id to the pixels of its symbol
  symbols;
  rows;

  constructor(view, state, onClick) {
    this.#onClick = onClick;
    this.rows = state.arrays.map((array) => this.#row(array));
    this.symbols = view.showsAntennas ? state.arrays.flatMap((array) => this.#symbols(view, array)) : [];
  }

  update(state) {
    for (const { element, ids, kind } of this.#parts) {
      element.setAttribute("class", `${kind} ${state.condition(ids)}`);
      element.classList.toggle("lost", ids.every((id) => !state.health.byId.get(id).up));
      if (element instanceof HTMLButtonElement) element.disabled = !state.scene;
    }
    for (const { element, ids } of this.#notes) {
      const own = ids.map((id) => state.health.byId.get(id));
      const down = own.every(({ up }) => !up);
      const share = own.reduce((sum, { availability }) => sum + availability, 0) / own.length;
      const sinceS = state.health.now_s - Math.max(...own.map((antenna) => antenna.down_since_s));
      element.textContent = down ? `down ${duration(sinceS)}` : `${Math.round(100 * share)}%`;
      element.classList.toggle("alarm", down);
    }
  }

  #part(element, ids, kind) {
    this.#parts.push({ element, ids, kind });
    return element;
  }

  #switch(element, ids, kind) {
    element.addEventListener("click", () => this.#onClick(ids));
    return this.#part(element, ids, kind);
  }

  #row({ name, antennas }) {
    const ids = antennas.map(({ id }) => id);
    const note = html("span", { class: "note", title: "The share of recent snapshots in which it was used" });
    this.#notes.push({ element: note, ids });
    const button = (text, own, kind) => this.#switch(html("button", { title: text }, text), own, kind);
    const chips = html("span", { class: "chips" }, ...ids.map((id) => button(id, [id], "antenna")));
    return html("li", {}, button(name, ids, "name"), chips, note);
  }

  /** An array's antennas are centimetres apart, so one symbol at its middle spreads them out, unless they are far. */
  #symbols(view, { name, antennas }) {
    const placed = antennas.filter((antenna) => antenna.position_m);
    if (!placed.length) return [];
    const points = placed.map((antenna) => view.at(...antenna.position_m));
    const middle = mean(points);
    if (points.every(([x, y]) => Math.hypot(x - middle[0], y - middle[1]) < CLUSTER_PX)) {
      return [this.#symbol(view, name, placed, middle)];
    }
    return placed.map((antenna, index) => this.#symbol(view, antenna.id, [antenna], points[index]));
  }

  #symbol(view, name, antennas, [x, y]) {
    const ids = antennas.map(({ id }) => id);
    for (const id of ids) this.places.set(id, [x, y]);
    const [columns, rows] = [Math.ceil(ids.length / ROW), Math.min(ids.length, ROW)];
    const [width, height] = [columns * PITCH_PX + 6, rows * PITCH_PX + 6];
    const dots = ids.map((id, index) => {
      const cx = (Math.floor(index / ROW) - (columns - 1) / 2) * PITCH_PX;
      const cy = ((rows - 1) / 2 - (index % ROW)) * PITCH_PX;
      return this.#switch(svg("circle", { cx, cy, r: 5 }, svg("title", {}, id)), [id], "antenna");
    });
    const facing = antennas[0].boresight_deg;
    const beams = (facing === null ? [] : [1, 2, 3]).map((ring) => {
      const radius = width / 2 + 12 * ring;
      const [along, across] = [radius * Math.cos(0.6), radius * Math.sin(0.6)];
      return svg("path", { class: "beam", opacity: 0.8 - 0.22 * ring, d: `M${along},${-across}A${radius},${radius} 0 0 1 ${along},${across}` });
    });
    const body = svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 11 });
    const turn = ((facing ?? 90) * Math.PI) / 180;
    const reach = (Math.abs(Math.sin(turn)) * width + Math.abs(Math.cos(turn)) * height) / 2;
    const label = svg("text", { y: y < view.middle[1] ? -reach - 6 : reach + 17, "text-anchor": "middle" }, name);
    const turned = svg("g", { transform: `rotate(${-(facing ?? 90)})` }, ...beams, this.#switch(body, ids, "body"), ...dots);
    const symbol = svg("g", { transform: `translate(${x} ${y})` }, turned, this.#switch(label, ids, "name"));
    return this.#part(symbol, ids, "array");
  }
}

function duration(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
