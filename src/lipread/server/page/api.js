// The server's routes. This module owns the token.

import { find } from "./dom.js";

// A server that is silent for this long, on a request that should be quick, is taken to hang.
export const PATIENCE_MS = 15_000;
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 4_000;
const NO_ANSWER = "The server does not answer. Is it still running?";

const token = () => sessionStorage.getItem("token");

/** A `status` of 0 means that no answer came. */
export class ServerError extends Error {
  constructor(message, status = 0, code = null) {
    super(message);
    this.status = status;
    this.code = code;
  }

  /** Whether the same request might succeed later. */
  get passing() {
    return [0, 408, 429].includes(this.status) || this.status >= 500;
  }
}

/** The response, if it is a success. Only `signal` ends the wait. */
export async function send(
  path,
  { method = "GET", body = undefined, json = undefined, signal = undefined } = {},
) {
  const sent = token();
  const headers = {
    ...(sent && { Authorization: `Bearer ${sent}` }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const response = await fetch(path, { method, headers, signal, body: json ? JSON.stringify(json) : body })
    .catch(unanswered);
  if (response.ok) return response;
  if (response.status !== 401) throw await refusal(response);
  if (token() === sent) await askForToken();
  return send(path, { method, body, json, signal });
}

/** The body of a quick request, as JSON or as a blob. */
export async function request(
  path,
  { as = "json", method = "GET", body = undefined, json = undefined } = {},
) {
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(new ServerError(NO_ANSWER)), PATIENCE_MS);
  try {
    const response = await send(path, { method, body, json, signal: waiting.signal });
    return await response[as]().catch(unanswered);
  } finally {
    clearTimeout(timer);
  }
}

/** The server-sent events of a response. An error event is thrown. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { done, value } = await reader.read().catch(unanswered);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.error) throw new ServerError(event.error.message, 400, event.error.code);
      yield event;
    }
  }
}

export const retryDelay = (failures) => Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);

/** Do `work` until it succeeds, or fails for good. `onFailure` hears of each failure that may pass. */
export async function persist(work, onFailure) {
  for (let failures = 0;; failures++) {
    try {
      return await work();
    } catch (error) {
      if (!error.passing) throw error;
      onFailure(error);
    }
    await new Promise((resolve) => setTimeout(resolve, retryDelay(failures)));
  }
}

export function form(fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.set(name, value);
  return body;
}

export function openLive(query) {
  const address = new URL(`v1/live?${new URLSearchParams(query)}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const hex = [...(token() ?? "")].map((char) => char.charCodeAt(0).toString(16)).join("");
  return new WebSocket(address, hex ? ["lipread", `token.${hex}`] : ["lipread"]);
}

/** @returns {never} */
function unanswered(error) {
  if (error.name === "AbortError" || error instanceof ServerError) throw error;
  throw new ServerError(error instanceof SyntaxError ? "The answer was not from lipread." : NO_ANSWER);
}

/** A proxy's errors are pages of its own, and not our JSON. */
async function refusal(response) {
  const { status, statusText } = response;
  const error = (await response.json().catch(() => null))?.error;
  const plain = `The server answered ${[status, statusText].join(" ").trim()}.`;
  return new ServerError(error?.message ?? plain, status, error?.code);
}

async function askForToken() {
  const dialog = find("#sign-in");
  if (!dialog.open) {
    if (token()) find(".note", dialog).textContent = "That is not the token. Try again.";
    sessionStorage.removeItem("token");
    const input = Object.assign(find("input", dialog), { value: "" });
    find("form", dialog).onsubmit = () => sessionStorage.setItem("token", input.value.trim());
    dialog.showModal();
  }
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}
