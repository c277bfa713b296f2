// The daemon's token: asked for once, and kept for this tab unless the operator wants the device to keep it.
import setup from "../setup.js";
import { h } from "./dom.js";

const KEY = "enose.token";
let token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
let asking = null;

export function tokenInUse() {
  return token !== null;
}

/** The token, or null if the daemon wants none. */
export async function currentToken() {
  if (token === null && setup.tokenNeeded)
    asking ??= ask("This instrument is protected. Its token is in the daemon's configuration file.");
  await asking;
  return token;
}

export function tokenRefused(refused) {
  if (refused !== token) return;
  token = null;
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  asking ??= ask(refused ? "The daemon did not accept that token. Try again." : "The daemon now wants its token.");
}

function ask(reason) {
  const input = h("input", {
    id: "token",
    type: "password",
    required: true,
    pattern: " *[!-~]+ *",
    autocomplete: "current-password",
  });
  const keep = h("input", { type: "checkbox" });
  const form = h(
    "form",
    h("h2", "Unlock the console"),
    h("p", { id: "token-reason" }, reason),
    h("div.field", h("label", { for: "token" }, "Token"), input),
    h("label.tick", keep, "Remember it on this device"),
    h("button.primary", "Unlock"),
  );
  const dialog = h("dialog", { "aria-label": "Unlock the console", "aria-describedby": "token-reason" }, form);
  // Nothing works without it, so Escape does not send it away.
  dialog.onclose = () => dialog.isConnected && dialog.showModal();
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      token = input.value.trim();
      (keep.checked ? localStorage : sessionStorage).setItem(KEY, token);
      dialog.remove();
      asking = null;
      resolve();
    };
  });
}
