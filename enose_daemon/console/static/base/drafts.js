// What is being typed. It outlasts a change of page and a reload, and goes when the tab is closed.

export function recall(key) {
  return JSON.parse(sessionStorage.getItem(`enose.draft.${key}`));
}

export function remember(key, value) {
  sessionStorage.setItem(`enose.draft.${key}`, JSON.stringify(value));
}

/** Gives a field back what was typed into it. Set its value with the method put(), so that this is kept too. */
export function drafted(key, control) {
  const put = (value) => remember(key, (control.value = value));
  if (recall(key) !== null) control.value = recall(key);
  control.addEventListener("input", () => remember(key, control.value));
  return Object.assign(control, { put });
}
