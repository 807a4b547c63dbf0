// One live stream to the server. It owns the socket, and opens another whenever that fails or hangs.

import { openLive, PATIENCE_MS, request, retryDelay } from "./api.js";

// Frames are skipped while this many are unanswered, so that a slow server never builds up a delay.
const MOST_UNANSWERED = 12;
const PASSING = ["server_busy", "timeout"];

export class Link {
  #query;
  #listener;
  #socket = null;
  #unanswered = 0;
  #failures = 0;
  #timer = 0;
  #closed = false;

  /** `listener` has `onEvent`, `onDown` for a fault that may pass, and `onRefused` for one that will not. */
  constructor(query, listener) {
    this.#query = query;
    this.#listener = listener;
    this.#open();
  }

  get ready() {
    return this.#socket?.readyState === WebSocket.OPEN && this.#unanswered < MOST_UNANSWERED;
  }

  send(frame) {
    if (this.#unanswered++ === 0) this.#expectAnswer();
    this.#socket.send(frame);
  }

  close() {
    this.#closed = true;
    this.#drop();
  }

  #open() {
    if (this.#closed) return;
    this.#socket = Object.assign(openLive(this.#query), {
      onopen: () => clearTimeout(this.#timer),
      onmessage: ({ data }) => this.#receive(JSON.parse(data)),
      onclose: () => this.#retry("The server does not answer."),
    });
    this.#expectAnswer();
  }

  #drop() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
    this.#unanswered = 0;
  }

  #expectAnswer() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#retry("The server does not answer."), PATIENCE_MS / 3);
  }

  #retry(reason) {
    this.#drop();
    // A refused socket does not say why. A request does, and asks for the token if that has changed.
    const reopen = () => request("v1/models").catch(() => {}).then(() => this.#open());
    this.#timer = setTimeout(reopen, retryDelay(this.#failures++));
    this.#listener.onDown(reason);
  }

  #receive(event) {
    if (event.type === "error") {
      if (PASSING.includes(event.error.code)) return this.#retry("The server is busy.");
      this.close();
      return this.#listener.onRefused(event.error.message);
    }
    if (event.type === "frame") {
      this.#failures = 0;
      if (--this.#unanswered) this.#expectAnswer();
      else clearTimeout(this.#timer);
    }
    this.#listener.onEvent(event);
  }
}
