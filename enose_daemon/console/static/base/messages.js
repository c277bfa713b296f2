// What came of the last thing that the operator did.
import { fill, h } from "./dom.js";

const SUCCESS_MS = 8000;
const failure = document.querySelector("#failure");
const success = document.querySelector("#success");

/** It stays until it is closed, or the operator does something else. */
export function complain(error) {
  const close = h("button", { type: "button", onclick: clearMessages }, "Close");
  fill(failure, h("div.message.bad", h("span", error.message), close));
}

/** The tone is good or warn. */
export function announce(text, tone = "good") {
  const message = h(`div.message.${tone}`, text);
  fill(success, message);
  setTimeout(() => message.remove(), SUCCESS_MS);
}

export function clearMessages() {
  fill(failure);
  fill(success);
}
