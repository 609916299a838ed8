// The part of the site that is shown, its scale, and the floor with its grid.

import { svg } from "./dom.js";

const MARGIN_PX = 70;
const GRID_PX = 45;

/** Maps the frame's coordinates to pixels, with one scale for both axes and y upwards. */
export class View {
  constructor({ model, scene }, width, height) {
    // Antennas' positions are in metres, so they have no place in a chart.
    this.showsAntennas = model.frame !== "chart";
    const points = [
      ...(this.showsAntennas ? model.site.antennas.map((antenna) => antenna.position_m) : []),
      ...[model.extent, scene?.walls].flatMap((box) => (box ? [box.slice(0, 2), box.slice(2)] : [])),
    ].filter(Boolean);
    const [[left, right], [bottom, top]] = [0, 1].map((axis) => {
      const values = points.length ? points.map((point) => point[axis]) : [0];
      return [Math.min(...values), Math.max(...values)];
    });
    const least = Math.max(right - left, top - bottom) / 5 || 10; // antennas in a line still get a floor
    const [padX, padY] = [right - left, top - bottom].map((size) => Math.max(0, least - size) / 2);
    this.box = [left - padX, bottom - padY, right + padX, top + padY];
    const room = (pixels) => Math.max(pixels - 2 * MARGIN_PX, pixels / 2, 1);
    this.scale = Math.min(room(width) / (right - left + 2 * padX), room(height) / (top - bottom + 2 * padY));
    this.middle = [width / 2, height / 2];
    this.origin = [width / 2 - (this.scale * (left + right)) / 2, height / 2 + (this.scale * (bottom + top)) / 2];
  }

  at(x, y) {
    return [this.origin[0] + this.scale * x, this.origin[1] - this.scale * y];
  }

  rectangle([left, bottom, right, top]) {
    const [x, y] = this.at(left, top);
    return { x, y, width: this.scale * (right - left), height: this.scale * (top - bottom) };
  }
}

export function floor(view, { model, scene }) {
  const [left, bottom, right, top] = view.box;
  const power = 10 ** Math.floor(Math.log10(GRID_PX / view.scale));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * view.scale >= GRID_PX);
  const ticks = (from, to) => {
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
  };
  const rule = (start, end, value, place) => {
    const [x, y] = view.at(...start);
    return [
      svg("path", { class: "grid", d: `M${x},${y}L${view.at(...end)}` }),
      svg("text", { x, y, ...place }, `${Number(value.toPrecision(12))}${model.frame === "chart" ? "" : " m"}`),
    ];
  };
  return [
    svg("rect", { class: "ground", rx: 4, ...view.rectangle(view.box) }),
    ...ticks(left, right).flatMap((x) => rule([x, bottom], [x, top], x, { dy: 20, "text-anchor": "middle" })),
    ...ticks(bottom, top).flatMap((y) => rule([left, y], [right, y], y, { dx: -10, dy: 4, "text-anchor": "end" })),
    ...(scene?.obstacles ?? []).map((box) => svg("rect", { class: "obstacle", rx: 3, ...view.rectangle(box) })),
    ...(scene ? [svg("rect", { class: "walls", rx: 4, ...view.rectangle(scene.walls) })] : []),
  ];
}
