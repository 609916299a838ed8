// Polls the server and redraws. Polling costs the same at any rate of snapshots, where the stream would not.

import { Antennas } from "./antennas.js";
import { call } from "./api.js";
import { Devices } from "./devices.js";
import { byId } from "./dom.js";
import { View, floor } from "./floor.js";
import { showPanel } from "./panel.js";
import { MOST_DEVICES, State } from "./state.js";

const POSITIONS_EVERY_MS = 200;
const HEALTH_EVERY_MS = 1000;
const RETRY_MS = 2000;

let state = new State();
let healthDueMs = 0;
let drawn = {};
const devices = new Devices();

async function poll() {
  const healthIsDue = performance.now() >= healthDueMs;
  if (healthIsDue) {
    const [model, health] = await Promise.all([call("v1/model"), call("v1/antennas")]);
    if (state.model && state.model.frame !== model.frame) state = new State();
    state.model = model;
    state.takeHealth(health);
    healthDueMs = performance.now() + HEALTH_EVERY_MS;
  }
  const positions = await call(`v1/positions?last=${MOST_DEVICES}`);
  // The simulator posts the truth before the snapshots, so in this order each fix finds its own.
  if (healthIsDue || state.scene) state.demo = await call("demo");
  state.takePositions(positions);
}

function draw() {
  const { width, height } = byId("map").getBoundingClientRect();
  const { site, frame, extent } = state.model;
  const layout = JSON.stringify([width, height, site.antennas, frame, extent, state.scene?.walls]);
  if (layout !== drawn.layout) {
    const view = new View(state, width, height);
    drawn = { layout, view, antennas: new Antennas(view, state, toggle) };
    byId("floor").replaceChildren(...floor(view, state));
    byId("antennas").replaceChildren(...drawn.antennas.symbols);
    byId("array-list").replaceChildren(...drawn.antennas.rows);
  }
  drawn.antennas.update(state);
  devices.update(drawn.view, state, drawn.antennas.places);
  showPanel(state);
}

async function toggle(antennas) {
  if (state.scene) await steer("demo/switch", { antennas, on: state.condition(antennas) === "off" });
}

async function steer(path, body) {
  state.demo = await call(path, body);
  draw();
}

function showConnection(live) {
  document.body.classList.toggle("offline", !live);
  Object.assign(byId("connection"), { textContent: live ? "Live" : "No connection", className: live ? "up" : "down" });
}

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

byId("resume").onclick = () => steer("demo/resume", {});
for (;;) {
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  try {
    await poll();
    draw();
    showConnection(true);
    await sleep(POSITIONS_EVERY_MS);
  } catch (error) {
    console.warn(error);
    showConnection(false);
    healthDueMs = 0;
    await sleep(RETRY_MS);
  }
}
