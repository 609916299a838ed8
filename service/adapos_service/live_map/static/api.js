// Calls the server, and asks for its key when it wants one.

import { byId } from "./dom.js";

const KEY = "adapos-key";
const TIMEOUT_MS = 5000;
let asking = null;

/** GET `path`, or POST `body` to it. Waits while the user types a key, and throws on any other refusal. */
export async function call(path, body) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: key ? { authorization: `Bearer ${key}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    if (response.status !== 401) throw new Error(`${path}: HTTP ${response.status}`);
    if (key === sessionStorage.getItem(KEY)) await (asking ??= askForKey(key !== null));
  }
}

function askForKey(wasWrong) {
  const dialog = byId("login");
  const input = byId("key");
  if (wasWrong) byId("login-hint").textContent = "That key was refused.";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, input.value.trim());
      input.value = "";
      dialog.close();
    };
    dialog.onclose = () => {
      asking = null;
      resolve();
    };
  });
}
