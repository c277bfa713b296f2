// Links to what the daemon hands out. A link cannot send a token, so with one the file is fetched first.
import { perform } from "./controls.js";
import { addressOf, call } from "./daemon.js";
import { h } from "./dom.js";
import { tokenInUse } from "./token.js";

const KEEP_MS = 10 * 60 * 1000;

export function downloadLink(text, path, name) {
  const save = async () => h("a", { href: await fetched(path), download: name }).click();
  return link(text, { href: path, download: name }, save);
}

export function recordLink(text, calibrationId) {
  return printLink(text, `/calibrations/${calibrationId}/record`);
}

/** A page to print, which opens in a new tab. */
export function printLink(text, route, query = {}) {
  const path = addressOf(route, query);
  return link(text, { href: path, target: "_blank" }, async () => {
    // Opened before the wait: afterwards a browser takes it for a pop-up.
    const tab = open();
    try {
      tab.location = await fetched(path);
    } catch (error) {
      tab?.close();
      throw error;
    }
  });
}

function link(text, attributes, withToken) {
  const onclick = (event) => {
    if (!tokenInUse()) return;
    event.preventDefault();
    perform(event.currentTarget, withToken);
  };
  return h("a", { ...attributes, onclick }, text);
}

async function fetched(path) {
  const address = URL.createObjectURL(await (await call(path)).blob());
  setTimeout(() => URL.revokeObjectURL(address), KEEP_MS);
  return address;
}
