// How the instrument stands now, kept up to date, and the way that pages follow it.
import { events, get, Unreachable } from "./daemon.js";
import { complain } from "./messages.js";
import { currentToken } from "./token.js";

const RETRY_MS = 2000;
const BUSY_POLL_MS = 1000;
// The daemon speaks every 5 s. A pulled cable closes no connection, so silence is the only sign of it.
const SILENCE_MS = 16000;
const ASSAY_KEY = "enose.assay";
export const DEFAULT_ASSAY = "default";

/**
 * `run` is the one that the instrument is on, or else the newest that was measured here.
 * `up` is null while it is not known: at first, and after the tab was hidden.
 * `assay` is the chosen one of `assays`, or null until it has been read. The model in `status` is that assay's.
 * `heard` counts the daemon's messages.
 */
export const live = { up: null, connections: 0, heard: 0, status: null, run: null, assay: null, assays: [] };

const changes = new EventTarget();
let connection = new AbortController();
let reading = Promise.resolve();
let queued = null;
let poll;
// Each tab has its own, and a new tab starts with the one that was chosen last.
let chosen = sessionStorage.getItem(ASSAY_KEY) ?? localStorage.getItem(ASSAY_KEY);

export function assayNamed(name) {
  return live.assays.find((assay) => assay.name === name);
}

export function activeAssays(assays = live.assays) {
  return assays.filter(({ retired_at }) => !retired_at);
}

export function chooseAssay(name) {
  chosen = name;
  localStorage.setItem(ASSAY_KEY, name);
  if (live.assay && live.assay.name !== name) tell({ assay: null });
  return refresh();
}

/** Why no run can start now, or "" if one can. */
export function obstacle() {
  if (!live.up) return "Waiting for the daemon.";
  if (live.status.instrument !== "connected") return "The board is not connected.";
  if (live.status.storage !== "ok") return "Nothing can be stored.";
  if (live.status.busy || collecting()) return "The instrument is busy.";
  return "";
}

export function collecting() {
  return live.status.collection?.state === "collecting";
}

/** Calls `show` now and after each change, until the signal is aborted. */
export function watch(signal, show) {
  changes.addEventListener("change", show, { signal });
  if (live.status) show();
}

/**
 * Loads and shows something whenever its key changes, and after the daemon has been away.
 * An answer that was overtaken is dropped. Returns a function that does it again at once.
 */
export function follow(signal, key, load, show) {
  let shown;
  let newest = 0;
  async function again() {
    const mine = ++newest;
    try {
      const loaded = await load();
      if (mine === newest && !signal.aborted) await show(loaded);
    } catch (error) {
      if (error instanceof Unreachable) shown = undefined;
      else if (!signal.aborted) complain(error);
    }
  }
  watch(signal, () => {
    const now = live.up && JSON.stringify([live.connections, key()]);
    if (!now || now === shown) return;
    shown = now;
    again();
  });
  return again;
}

/** Reads the status again. One reading at a time, so that an older one never lands on a newer. */
export function refresh() {
  queued ??= reading = reading.then(read);
  return queued;
}

async function read() {
  queued = null;
  clearTimeout(poll);
  const current = connection;
  try {
    const asked = chosen;
    const { items: assays } = await get("/assays", { retired: true }, current.signal);
    const active = activeAssays(assays);
    const assay = active.find(({ name }) => name === asked) ?? active.find(({ model }) => model) ?? active[0];
    const status = await get("/status", { assay: assay.name }, current.signal);
    const run = status.run_id
      ? await get(`/runs/${status.run_id}`, {}, current.signal)
      : (await get("/runs", { imported: false, limit: 1 }, current.signal)).items[0];
    // A choice that was made meanwhile has queued its own reading.
    if (chosen !== asked) return;
    sessionStorage.setItem(ASSAY_KEY, (chosen = assay.name));
    tell({ up: true, status, run: run ?? null, assay, assays });
    if (status.busy) poll = setTimeout(refresh, BUSY_POLL_MS);
  } catch {
    current.abort();
  }
}

function tell(news) {
  Object.assign(live, news);
  changes.dispatchEvent(new Event("change"));
}

/** Listens for ever. A hidden tab lets go: a browser allows only six connections to the daemon. */
export async function connect() {
  document.addEventListener("visibilitychange", () => document.hidden && connection.abort());
  for (;;) {
    await currentToken();
    await listen();
    tell({ up: document.hidden ? null : false });
    await (document.hidden ? shownAgain() : pause());
  }
}

export function pause() {
  return new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}

function shownAgain() {
  return new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

async function listen() {
  connection = new AbortController();
  const giveUp = () => connection.abort();
  let silence = setTimeout(giveUp, SILENCE_MS);
  let first = true;
  try {
    for await (const _ of events(["status", "run"], connection.signal)) {
      clearTimeout(silence);
      silence = setTimeout(giveUp, SILENCE_MS);
      if (first) live.connections += 1;
      first = false;
      // The message tells only of the default assay and of one worklist, so it is just the cue to read.
      live.heard += 1;
      refresh();
    }
  } catch {
    // However the stream ended, the remedy is to connect again.
  }
  clearTimeout(silence);
  giveUp();
}
