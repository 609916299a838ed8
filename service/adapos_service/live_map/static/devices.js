// The devices on the map: fix, ellipse, trail, true position, and lines to the arrays that were used.

import { byId, set, svg, tinted } from "./dom.js";

const SIGMAS_95 = Math.sqrt(-2 * Math.log(0.05)); // for a Gaussian in two dimensions
const FADES = 8;
const MOST_WITH_RAYS = 8;

export class Devices {
  #drawn = new Map(); // elements stay, so that a marker glides from one fix to the next

  update(view, { devices }, places) {
    for (const [id, { group }] of this.#drawn) {
      if (devices.get(id)?.position) continue;
      group.remove();
      this.#drawn.delete(id);
    }
    const rays = [];
    for (const [id, device] of devices) {
      if (!device.position) continue;
      if (!this.#drawn.has(id)) this.#drawn.set(id, create(id, device.hue));
      const at = view.at(device.position.x, device.position.y);
      move(this.#drawn.get(id), view, device, at);
      if (devices.size <= MOST_WITH_RAYS && device.status !== "silent") {
        const used = device.fix.antennas.used.filter((antenna) => places.has(antenna));
        const lines = new Set(used.map((antenna) => `M${places.get(antenna)}L${at}`));
        rays.push(tinted(svg("path", { d: [...lines].join("") }), device.hue));
      }
    }
    byId("rays").replaceChildren(...rays);
  }
}

function create(id, hue) {
  const fades = Array.from({ length: FADES }, (_, age) => svg("polyline", { class: "trail", opacity: (0.8 * (age + 1)) / FADES }));
  const ellipse = svg("ellipse");
  const label = svg("text", { "text-anchor": "middle" }, id);
  const marker = svg("g", { class: "marker" }, ellipse, svg("circle", { r: 5.5 }), label);
  const truth = svg("path", { class: "truth", d: "M0,-6L6,0L0,6L-6,0Z" });
  const group = tinted(svg("g", {}, ...fades, marker, truth), hue);
  byId("devices").append(group);
  return { group, fades, ellipse, label, marker, truth };
}

function move({ group, fades, ellipse, label, marker, truth }, view, device, at) {
  const place = (element, [x, y]) => (element.style.transform = `translate(${x}px, ${y}px)`);
  group.setAttribute("class", `device ${device.status}`);
  place(marker, at);

  const [[xx, xy], [, yy]] = device.position.covariance;
  const pixels = (variance) => SIGMAS_95 * view.scale * Math.sqrt(Math.max(variance, 0));
  const spread = Math.hypot((xx - yy) / 2, xy);
  const degrees = (Math.atan2(2 * xy, xx - yy) * 90) / Math.PI;
  set(ellipse, { rx: pixels((xx + yy) / 2 + spread), ry: pixels((xx + yy) / 2 - spread), transform: `rotate(${-degrees})` });
  set(label, { y: -Math.min(pixels(yy), 60) - 11 });

  truth.toggleAttribute("hidden", !device.truth);
  if (device.truth) place(truth, view.at(...device.truth));

  const points = device.trail.map(({ x, y }) => view.at(x, y));
  const cut = (part) => Math.round((part * (points.length - 1)) / FADES);
  fades.forEach((line, part) => set(line, { points: points.slice(cut(part), cut(part + 1) + 1).join(" ") }));
}
