// A camera whose frames go to the server, with the mouths and hints that come back.

import { openLive } from "./api.js";
import { action, drawMouths, find, showError } from "./dom.js";

const LONGEST_SIDE = 640;
// Frames are skipped while this many are unanswered, so that a slow server never builds up a delay.
const MOST_UNANSWERED = 12;
// A hint must hold for this many seconds, so that it neither flickers nor floods a screen reader.
const HINT_PATIENCE = 0.7;
// Frames that are further apart than this, in seconds, miss too much of the lips' movement.
const LONGEST_INTERVAL = 1 / 12;
const TOO_SLOW = "Too few frames: add light, or close other programs";
const PROBLEMS = {
  NotAllowedError: "The camera is blocked. Allow it for this page in the browser's settings.",
  NotFoundError: "No camera was found.",
  NotReadableError: "The camera cannot be read. Another program may be using it.",
};

export class Camera {
  #media = null;
  #opening = null;
  #socket = null;
  #unanswered = 0;
  #frameRequest = 0;
  #hint = { text: "", since: 0 };
  #pace = { time: -Infinity, interval: 0 };
  #canvas = document.createElement("canvas");

  /** `query` gives the parameters of the live route, and `onChange` hears of starting and stopping. */
  constructor(view, { query, onCaption, onChange }) {
    Object.assign(this, { view, query, onCaption, onChange });
    this.video = find("video", view);
    this.button = find("button.camera", view);
    this.button.onclick = action(() => (this.running ? this.stop() : this.start()));
    // A hidden page gets no frames, and the server would close the silent connection.
    document.addEventListener("visibilitychange", () => this.reconnect());
  }

  get running() {
    return this.#media !== null;
  }

  async start() {
    if (this.running) return this.reconnect();
    this.#opening ??= openCamera().finally(() => (this.#opening = null));
    this.#media = await this.#opening;
    if (this.view.hidden) return this.stop();
    this.#media.getVideoTracks()[0].onended = () => this.#fail("The camera was disconnected.");
    this.video.srcObject = this.#media;
    this.#show();
    await this.video.play();
    this.#nextFrame();
  }

  stop() {
    this.#media?.getTracks().forEach((track) => track.stop());
    this.#media = this.video.srcObject = null;
    this.video.cancelVideoFrameCallback(this.#frameRequest);
    this.#show();
  }

  /** Begin a fresh stream, with the present `query`. */
  reconnect() {
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = this.running && !document.hidden ? openLive(this.query()) : null;
    this.#unanswered = 0;
    if (!this.#socket) return;
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#fail("The connection to the server was lost.");
  }

  #show() {
    this.reconnect();
    this.video.hidden = !this.running;
    this.button.textContent = this.running ? "Stop the camera" : "Start the camera";
    this.button.classList.toggle("primary", !this.running);
    find(".hint", this.view).textContent = "";
    drawMouths(find("canvas", this.view), this.video, []);
    this.onChange();
  }

  #fail(message) {
    this.stop();
    showError(new Error(message));
  }

  #nextFrame() {
    this.video.cancelVideoFrameCallback(this.#frameRequest);
    this.#frameRequest = this.video.requestVideoFrameCallback((now, { captureTime }) => {
      this.#nextFrame();
      if (this.#socket?.readyState !== WebSocket.OPEN || this.#unanswered >= MOST_UNANSWERED) return;
      this.#unanswered++;
      this.#socket.send(this.#encode((captureTime ?? now) / 1000));
    });
  }

  #encode(seconds) {
    const { videoWidth, videoHeight } = this.video;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(videoWidth, videoHeight));
    const canvas = Object.assign(this.#canvas, { width: videoWidth * scale, height: videoHeight * scale });
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(
      this.video,
      0,
      0,
      canvas.width,
      canvas.height,
    );
    // toBlob waits for the browser to be idle, which delays frames and can reorder them.
    const jpeg = atob(canvas.toDataURL("image/jpeg", 0.88).split(",")[1]);
    const message = new Uint8Array(8 + jpeg.length);
    new DataView(message.buffer).setFloat64(0, seconds, true);
    for (let at = 0; at < jpeg.length; at++) message[8 + at] = jpeg.charCodeAt(at);
    return message;
  }

  #receive(event) {
    if (event.type === "error") this.#fail(event.error.message);
    if (event.type === "caption") this.onCaption(event);
    if (event.type !== "frame") return;
    this.#unanswered--;
    if (event.mouths.length || event.hint) drawMouths(find("canvas", this.view), this.video, event.mouths);
    const interval = 0.9 * this.#pace.interval + 0.1 * Math.min(event.time - this.#pace.time, 0.5);
    this.#pace = { time: event.time, interval };
    const text = event.hint ?? (interval > LONGEST_INTERVAL ? TOO_SLOW : "");
    if (text !== this.#hint.text) this.#hint = { text, since: event.time };
    const shown = find(".hint", this.view);
    if (event.time - this.#hint.since > HINT_PATIENCE && shown.textContent !== text) shown.textContent = text;
  }
}

async function openCamera() {
  if (!navigator.mediaDevices) {
    throw new Error(
      "Browsers allow a camera only on localhost or over HTTPS: see lipread serve --certificate.",
    );
  }
  const video = { facingMode: "user", width: { ideal: 640 }, frameRate: { ideal: 25 } };
  return await navigator.mediaDevices.getUserMedia({ video }).catch((error) => {
    throw new Error(PROBLEMS[error.name] ?? `The camera did not start: ${error.message}`);
  });
}
