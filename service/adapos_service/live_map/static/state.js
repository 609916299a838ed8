// What the page knows, built up from the server's answers. Nothing here draws.

const HUES = ["#5cc8ff", "#ff9fd6", "#c9e86a", "#b69cff", "#ffab70", "#6ee7dd", "#f3dd8c", "#8fa8ff"];
const TRAIL_S = 15;
const SILENT_AFTER_S = 10;
const GONE_AFTER_S = 300;
const PATCHY_BELOW = 0.5;
export const MOST_DEVICES = 200;
export const HISTORY_S = 60;

export class State {
  model = null;
  health = null;
  demo = { moments: [], off: [], by_hand: false };
  devices = new Map();
  deviceCount = 0;
  history = []; // {atS, radius, error}, medians over the devices
  #huesGiven = 0;

  /** The simulated world, or undefined if no demo is running. */
  get scene() {
    return this.demo.moments.at(-1);
  }

  /** [{name, antennas}], with the site file's antennas. One that stands alone is its own array. */
  get arrays() {
    const groups = new Map();
    for (const antenna of this.model.site.antennas) {
      const key = antenna.array ?? antenna;
      if (!groups.has(key)) groups.set(key, { name: antenna.array ?? antenna.id, antennas: [] });
      groups.get(key).antennas.push(antenna);
    }
    return [...groups.values()];
  }

  takeHealth(report) {
    this.health = { ...report, byId: new Map(report.antennas.map((antenna) => [antenna.id, antenna])) };
  }

  takePositions({ now_s: nowS, devices, positions }) {
    const recent = positions.filter((fix) => nowS - fix.received_s < GONE_AFTER_S);
    this.deviceCount = recent.length < MOST_DEVICES ? recent.length : devices;
    this.devices = new Map(recent.map((fix) => [fix.device, this.#follow(fix, nowS)]));
    const live = [...this.devices.values()].filter(({ status, fix }) => status !== "silent" && fix.position);
    this.history = this.history.filter(({ atS }) => nowS - atS < HISTORY_S);
    this.history.push({
      atS: nowS,
      radius: median(live.map(({ fix }) => fix.position.radius95)),
      error: median(live.map(({ error }) => error)),
    });
  }

  /** The state of one antenna, or of several together: off, disabled, down, inconsistent, unused, unheard, patchy or up. */
  condition(ids) {
    const conditions = new Set(ids.map((id) => this.#conditionOf(id)));
    if (conditions.size === 1) return [...conditions][0];
    if (conditions.has("inconsistent")) return "inconsistent";
    if (conditions.has("disabled") || conditions.has("unused")) {
      const rest = ids.filter((id) => !["disabled", "unused"].includes(this.#conditionOf(id)));
      return rest.length ? this.condition(rest) : "disabled";
    }
    return conditions.has("up") || conditions.has("patchy") ? "patchy" : "down";
  }

  length(value) {
    if (value == null) return "–";
    return this.model.frame === "chart" ? value.toPrecision(2) : `${value.toFixed(value < 10 ? 2 : 0)} m`;
  }

  #conditionOf(id) {
    const { up, availability, excluded, in_model: inModel } = this.health.byId.get(id);
    if (this.demo.off.includes(id)) return "off";
    if (!up) return "down";
    if (excluded) return excluded;
    if (this.model.id && !inModel) return "unused";
    if (availability === null) return "unheard";
    return availability < PATCHY_BELOW ? "patchy" : "up";
  }

  #follow(fix, nowS) {
    const before = this.devices.get(fix.device);
    const trail = (before?.trail ?? []).filter(({ atS }) => nowS - atS < TRAIL_S);
    const point = fix.track ?? (fix.status === "unreliable" ? null : fix.position);
    if (point && fix.received_s !== before?.fix.received_s) trail.push({ x: point.x, y: point.y, atS: fix.received_s });
    const truth = this.demo.moments.find((moment) => moment.time_s === fix.time_s)?.positions_m[fix.device];
    return {
      fix,
      trail,
      truth,
      hue: before?.hue ?? HUES[this.#huesGiven++ % HUES.length],
      position: fix.position ?? before?.position, // the last one known
      status: nowS - fix.received_s > SILENT_AFTER_S ? "silent" : fix.status,
      error: truth && fix.position ? Math.hypot(fix.position.x - truth[0], fix.position.y - truth[1]) : null,
    };
  }
}

function median(values) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return sorted.length ? (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2 : null;
}
