// Amounts as they are typed. One that could be read in two ways is refused.
import { textInput } from "../base/controls.js";

const NUMBER = /^(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?$/i;
const THOUSANDS = /^[1-9]\d{0,2},\d{3}$/;

/** Not of type number: a browser may drop a decimal comma from that, and 1,5 becomes 15. */
export function amountInput(attributes = {}) {
  return textInput({ inputmode: "decimal", ...attributes });
}

export function amountName(name, { unit }) {
  return unit ? `${name} (${unit})` : name;
}

/** Null if nothing was typed. The unit may follow the number. */
export function amountIn(text, { unit }) {
  const typed = text.trim();
  if (!typed) return null;
  const digits = unit && typed.endsWith(unit) ? typed.slice(0, -unit.length).trim() : typed;
  if (THOUSANDS.test(digits))
    throw new Error(`Is “${typed}” ${digits.replace(",", "")} or ${digits.replace(",", ".")}? Write one of these.`);
  const amount = Number(digits.replace(",", "."));
  if (!NUMBER.test(digits) || !Number.isFinite(amount))
    throw new Error(`“${typed}” is not an amount. Write one number, 0 or more, such as 12.5.`);
  return amount;
}

/** The amounts in a text that has one a line. */
export function amountsIn(text, assay) {
  const amounts = text.split("\n").map((line) => amountIn(line, assay));
  return amounts.filter((amount) => amount !== null);
}
