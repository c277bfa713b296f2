// Declaring replaced sensors, or which old sensor each of a new board's continues.
import { agreed, button, checkbox, enable, field, form, submit, tick } from "../base/controls.js";
import { get, send } from "../base/daemon.js";
import { card, fill, h, pageLink } from "../base/dom.js";
import { follow, live, watch } from "../base/live.js";
import { announce } from "../base/messages.js";
import { count, listed } from "../base/words.js";

export function replacingCard(signal) {
  const body = h("div.stack");
  const allow = () =>
    body.querySelectorAll("[type=submit]").forEach((button) => enable(button, live.up && !live.status.busy));
  const key = () => [live.status.model?.model_id, live.status.instrument];
  follow(
    signal,
    key,
    () => live.status.model && get("/array"),
    (array) => {
      fill(body, array ? choices(array, allow) : h("p.hint", "Nothing needs declaring before there is a model."));
      allow();
    },
  );
  watch(signal, allow);
  return card("Changed sensors", body);
}

function choices(array, allow) {
  const names = array.sensors.map(({ name }) => name);
  const board = [
    array.board ?? "Imported runs",
    array.serial && `serial ${array.serial}`,
    count(names.length, "sensor"),
  ];
  const mapping = h("details", h("summary", "This is another board"));
  // With 128 sensors its lists hold 16,000 choices, so they are made when asked for.
  const build = () => {
    mapping.append(mappingForm(names, array));
    allow();
  };
  mapping.addEventListener("toggle", build, { once: true });
  return [
    h("p.hint", `${board.filter(Boolean).join(", ")}. Declare a change while the instrument is idle, then calibrate.`),
    array.awaiting_calibration &&
      h("p.banner.warn", "These sensors await a calibration. ", pageLink("calibrate", "Calibrate")),
    h("details", h("summary", "Sensors were replaced"), replacedForm(names)),
    mapping,
  ];
}

function replacedForm(names) {
  const boxes = names.map(() => checkbox());
  const alike = checkbox();
  const work = () => {
    const replaced = names.filter((_, i) => boxes[i].checked);
    if (!replaced.length) throw new Error("Tick the sensors that were replaced.");
    return declare(`Declare ${listed(replaced)} replaced?`, { replaced, like_for_like: alike.checked });
  };
  return form(
    work,
    h(
      "fieldset.tiles",
      h("legend", "New in their sockets"),
      names.map((name, i) => tick(name, boxes[i])),
    ),
    tick("They are of the same models as the old ones", alike),
    h("div.row", submit("Declare them replaced")),
  );
}

function mappingForm(names, { board, previous, previous_board, origin }) {
  const otherMake = previous_board !== board;
  const risk =
    `The model's sensors are those of ${previous_board ?? "imported runs"}, and this board is ${board}. ` +
    "Pair two sensors only if they are of the same model: a wrong pair gives wrong results. " +
    "If you do not know, leave them at none and calibrate.";
  const options = (chosen) => previous.map((name, i) => h("option", { value: i, selected: i === chosen }, name));
  const selects = origin.map((chosen) => h("select", h("option", { value: "" }, "none"), options(chosen)));
  const inOrder = async () => {
    if (otherMake && !(await agreed("Are these the same sensors, in the same order?", risk, "They are"))) return;
    selects.forEach((select, i) => (select.value = i < previous.length ? i : ""));
  };
  return form(
    () => declare("Use this mapping?", { origin: selects.map(({ value }) => (value === "" ? null : Number(value))) }),
    otherMake && h("p.banner.warn", risk),
    h("div.row", button("Pair them in order", inOrder)),
    h(
      "fieldset.tiles",
      h("legend", "The old sensor that each one continues"),
      names.map((name, i) => field(name, selects[i])),
    ),
    h("div.row", submit("Declare the mapping")),
  );
}

async function declare(question, change) {
  if (!(await agreed(question, "Answers are uncertain from then on, until you calibrate.", "Declare"))) return;
  await send("/array", change);
  announce("The change is declared. Calibrate next.");
}
