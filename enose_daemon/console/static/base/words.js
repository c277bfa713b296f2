// Numbers, times and the daemon's terms, as the operator reads them.

export const PHASES = { baseline: "Baseline", test: "Test", clean: "Cleaning" };
export const FLAGS = {
  dead: "dead",
  rail: "at a rail",
  silent: "no response",
  "no-response": "no sensor responded",
  unsettled: "warming up",
  gaps: "some frames were lost",
  sparse: "too many frames were lost",
};

const FIGURE = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, useGrouping: false });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function moment(time) {
  return time ? MOMENT.format(new Date(time)) : "";
}

export function date(at) {
  return new Date(at).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function time(at) {
  return new Date(at).toLocaleTimeString(undefined, { timeStyle: "short" });
}

/** Minutes that this device's clock is ahead of UTC at that moment. */
export function utcOffset(at) {
  return -new Date(at).getTimezoneOffset();
}

/** The day on this device's calendar, as 2031-01-31. */
export function isoDay(at) {
  return new Date(new Date(at).getTime() + 60000 * utcOffset(at)).toISOString().slice(0, 10);
}

export function clock(seconds) {
  const whole = Math.max(Math.ceil(seconds), 0);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

export function percent(share) {
  return `${Math.round(share * 100)}\u00a0%`;
}

/** A probability is never rounded to a certainty. */
export function chance(probability) {
  return probability > 0.99
    ? `>\u00a0${percent(0.99)}`
    : probability < 0.01
      ? `<\u00a0${percent(0.01)}`
      : percent(probability);
}

/** Four significant digits, as in the printed reports. */
export function figure(value) {
  return FIGURE.format(value);
}

export function withUnit(value, unit) {
  return unit ? `${figure(value)}\u00a0${unit}` : figure(value);
}

export function change(share) {
  const sign = Math.abs(share) < 0.005 ? "" : share < 0 ? "−" : "+";
  return sign + percent(Math.abs(share));
}

export function count(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

export function listed(names, most = 12) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

export function megabytes(bytes) {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
