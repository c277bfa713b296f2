// Calls to the daemon.
import { currentToken, tokenRefused } from "./token.js";

const NO_ANSWER = "The daemon did not answer. When it is back, check whether this was done.";
const GATEWAY_ERRORS = [502, 503, 504];
const operator = document.querySelector("#operator");
operator.value = localStorage.getItem("enose.operator") ?? "";
operator.oninput = () => localStorage.setItem("enose.operator", operator.value);

/** No answer came, as opposed to a refusal. */
export class Unreachable extends Error {}

/** Parameters that are null or empty are left out; a list repeats one. */
export function addressOf(path, query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const given = pairs.filter(([, value]) => (value ?? "") !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** The response, if it is not a refusal. */
export async function call(path, query = {}, options = {}) {
  const address = addressOf(path, query);
  const token = await currentToken();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(address, { cache: "no-store", headers, ...options }).catch(() => {
    throw new Unreachable(NO_ANSWER);
  });
  if (response.status === 401) {
    tokenRefused(token);
    return call(path, query, options);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  // A proxy answers in the daemon's place when that is gone.
  if (!problem.code && GATEWAY_ERRORS.includes(response.status)) throw new Unreachable(NO_ANSWER);
  const message = problem.plain ?? `The daemon answered ${response.status} ${response.statusText}.`;
  throw Object.assign(new Error(message), { code: problem.code });
}

export async function get(path, query, signal) {
  return (await call(path, query, { signal })).json();
}

/** Every change goes on record under the operator's name. */
export async function send(path, ask = {}, method = "POST") {
  return (await call(path, {}, { method, body: JSON.stringify({ ...ask, operator: operator.value }) })).json();
}

export async function remove(path, query) {
  await call(path, { ...query, operator: operator.value }, { method: "DELETE" });
}

export async function upload(path, query, file) {
  return (await call(path, { ...query, operator: operator.value }, { method: "POST", body: file })).json();
}

/** The server-sent events of these topics as [topic, data], or [] for a heartbeat. EventSource cannot send a token. */
export async function* events(topics, signal) {
  const response = await call("/events", { topic: topics }, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, topic, data] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      yield topic ? [topic, JSON.parse(data)] : [];
    }
  }
}
