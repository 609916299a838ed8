// The figures, the chart of the last minute, the list of devices, and the notice above the map.

import { byId, html, set, tinted } from "./dom.js";
import { HISTORY_S } from "./state.js";

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export function showPanel(state) {
  const { model, demo, scene } = state;
  document.body.classList.toggle("demo", Boolean(scene));
  byId("resume").hidden = !demo.by_hand;
  const frame = model.frame === "chart" ? "a chart, whose scale and turn are arbitrary" : "metres in the site frame";
  byId("model").textContent = model.id ? `Model ${model.id} · ${frame}` : "No model yet";
  const text = notice(state);
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
  showFigures(state);
  showHistory(state);
  showDevices(state);
}

function notice({ model, health, scene, deviceCount }) {
  if (model.refused_file) return `The new model file is not served: ${model.refused_file}`;
  if (["full", "failing"].includes(model.recording)) return `The recording is ${model.recording}.`;
  const inconsistent = health.antennas.filter(({ excluded }) => excluded === "inconsistent").map(({ id }) => id);
  if (inconsistent.length) return `Left out for disagreeing with the other antennas: ${inconsistent.join(", ")}`;
  if (scene) return "Click an antenna or an array to switch it off, and watch the ellipses grow.";
  if (!health.recent.snapshots_per_s) return "No snapshots are arriving.";
  if (!model.id) return `Snapshots are ${model.recording ? "being recorded" : "arriving"}. Positions need a model.`;
  return deviceCount ? "" : "Snapshots are arriving. Give them a device id to see them here.";
}

function showFigures(state) {
  const { antennas, recent } = state.health;
  const show = (id, textContent, className = "") => Object.assign(byId(id), { textContent, className });
  const up = antennas.filter((antenna) => antenna.up).length;
  show("rate", recent.snapshots_per_s.toFixed(recent.snapshots_per_s < 10 ? 1 : 0));
  show("antennas-up", `${up} of ${antennas.length}`, up === antennas.length ? "up" : up ? "patchy" : "down");
  show("radius", state.length(state.history.at(-1).radius));
  const share = recent.unreliable;
  show("unreliable", share === null ? "–" : `${(100 * share).toFixed(1)}%`, share > 0.1 ? "down" : "");
}

function showHistory(state) {
  const { history } = state;
  const chart = byId("history");
  const { width, height } = chart.viewBox.baseVal;
  const top = 1.15 * Math.max(...history.flatMap(({ radius, error }) => [radius, error]));
  const line = (key) =>
    history
      .filter((entry) => entry[key] !== null)
      .map((entry) => [width * (1 - (history.at(-1).atS - entry.atS) / HISTORY_S), height * (1 - entry[key] / (top || 1))]);
  const radii = line("radius");
  const feet = radii.length ? [radii.at(-1), radii[0]].map(([x]) => [x, height]) : [];
  set(chart.querySelector("polygon"), { points: [...radii, ...feet].join(" ") });
  set(chart.querySelector("polyline.radius"), { points: radii.join(" ") });
  set(chart.querySelector("polyline.error"), { points: line("error").join(" ") });
  byId("history-top").textContent = top ? state.length(top) : "";
}

function showDevices(state) {
  const { devices, deviceCount } = state;
  byId("device-count").textContent = deviceCount > devices.size ? `the latest ${devices.size} of ${deviceCount}` : deviceCount;
  const rows = [...devices.keys()].sort(byName).map((id) => {
    const { fix, hue, status, error } = devices.get(id);
    const cells = [
      html("td", { title: id }, id),
      html("td", { class: status }, status.replace("_", " ")),
      html("td", {}, state.length(fix.position?.radius95)),
      html("td", { class: "demo-only" }, state.length(error)),
    ];
    return tinted(html("tr", {}, ...cells), hue);
  });
  byId("device-list").replaceChildren(...rows);
}
