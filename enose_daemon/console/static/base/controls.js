// Forms, fields and buttons.
import { fill, h } from "./dom.js";
import { refresh } from "./live.js";
import { clearMessages, complain } from "./messages.js";

export const MAX_NAME = 200;
let hints = 0;

export function field(name, control, hint) {
  const id = `field-${++hints}`;
  control.id = id;
  if (hint) control.setAttribute("aria-describedby", `${id}-hint`);
  return h("div.field", h("label", { for: id }, name), control, hint && h("small", { id: `${id}-hint` }, hint));
}

export function tick(name, box) {
  return h("label.tick", box, h("span", name));
}

export function checkbox(checked = false) {
  return h("input", { type: "checkbox", checked });
}

export function textInput(attributes = {}) {
  return h("input", { maxlength: MAX_NAME, autocomplete: "off", ...attributes });
}

/** Gives a select these choices, after an empty one if that is named. What was chosen stays chosen if it can. */
export function offer(select, choices, { empty, chosen = select.value } = {}) {
  const options = choices.map((choice) => h("option", { value: choice, selected: choice === chosen }, choice));
  return fill(select, empty && h("option", { value: "" }, empty), options);
}

export function button(text, work, kind = "plain") {
  const control = h(`button.${kind}`, { type: "button", onclick: () => perform(control, work) }, text);
  return control;
}

export function submit(text) {
  return h("button.primary", { type: "submit" }, text);
}

/** The content holds one submit(). */
export function form(work, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    perform(event.target.querySelector("[type=submit]"), work);
  };
  return h("form", { onsubmit }, content);
}

/** Unlike `disabled`, this lets a button keep the keyboard's focus. */
export function enable(control, enabled) {
  control.setAttribute("aria-disabled", String(!enabled));
}

/** Does a control's work, once at a time, and says why if it fails. */
export async function perform(control, work) {
  if (control.matches("[aria-disabled=true], [aria-busy=true]")) return;
  clearMessages();
  control.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    complain(error);
  }
  await refresh();
  control.removeAttribute("aria-busy");
}

/** Asks before a step that changes later answers or loses work. */
export async function agreed(question, consequence, yes) {
  return (await choose(question, consequence, [[yes, true]])) ?? false;
}

/** As `agreed`, for a step that goes on record. Resolves to the reason that was typed, or to null. */
export async function reasonFor(question, consequence, yes) {
  const reason = textInput();
  const more = field("Reason (optional)", reason);
  return (await choose(question, consequence, [[yes, true]], more)) && reason.value.trim();
}

/** Asks which of these [text, value] is meant, the likeliest last. Resolves to its value, or to null for none. */
export function choose(question, explanation, options, more = null) {
  const choice = ([text], i) =>
    h(i === options.length - 1 ? "button.primary" : "button", { type: "button", onclick: () => dialog.close(i) }, text);
  const leave = h("button", { type: "button", onclick: () => dialog.close("") }, "Leave it");
  const choices = h("div.row", leave, options.map(choice));
  const dialog = h("dialog", { "aria-label": question }, h("h2", question), h("p", explanation), more, choices);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(options[dialog.returnValue]?.[1] ?? null);
    };
  });
}
