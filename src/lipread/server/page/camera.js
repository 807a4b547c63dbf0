// A camera whose frames go to the server. It owns its screen: the picture, the boxes and the hint.

import { action, find, sentence, setText } from "./dom.js";
import { Link } from "./link.js";
import { drawMouths } from "./overlay.js";

const LONGEST_SIDE = 640;
// A hint must hold for this long, so that it neither flickers nor floods a screen reader.
const HINT_PATIENCE_S = 0.7;
// Frames that are further apart than this miss too much of the lips' movement.
const LONGEST_INTERVAL_S = 1 / 12;
// A face must be seen for this long before it speaks, or its first movement is lost.
const SETTLING_S = 0.4;
const NO_FACE = { since: Infinity, last: -Infinity };
const TOO_SLOW = "Too few frames: add light, or close other programs";
const PROBLEMS = {
  NotAllowedError: "The camera is blocked. Allow it for this page, from the icon beside the address.",
  NotFoundError: "No camera was found. Connect one, or open this page on a device that has one.",
  NotReadableError: "The camera cannot be read. Close any other program that is using it.",
};

export class Camera {
  /** "off", "connecting", "down" while the server is away, "searching" for a face, or "watching" one. */
  #state = "off";
  #media = null;
  #opening = null;
  #link = null;
  #frameRequest = 0;
  #hint = { text: "", since: 0 };
  #pace = { time: -Infinity, interval: 0 };
  #face = NO_FACE;
  #canvas = document.createElement("canvas");
  #view;
  #video;
  #user;

  /** `user` has `query`, for the live route; `onCaption`; and `onState`, which is given the state before. */
  constructor(view, user) {
    this.#view = view;
    this.#user = user;
    this.#video = find("video", view);
    find("button.camera", view).onclick = action(() => (this.running ? this.stop() : this.start()));
    // A hidden page gets no frames, and the server would close the silent connection.
    document.addEventListener("visibilitychange", () => this.restartStream());
  }

  get state() {
    return this.#state;
  }

  get running() {
    return this.#media !== null;
  }

  /** Whether it runs afterwards. If not, the screen says why. */
  async start() {
    this.#opening ??= this.#open().finally(() => (this.#opening = null));
    await this.#opening;
    return this.running;
  }

  stop(problem = "") {
    this.#media?.getTracks().forEach((track) => track.stop());
    this.#media = this.#video.srcObject = null;
    this.#video.cancelVideoFrameCallback(this.#frameRequest);
    this.#show(problem);
  }

  /** Begin a fresh stream, with the present `query`. */
  restartStream() {
    this.#link?.close();
    this.#link = !this.running || document.hidden ? null : new Link(this.#user.query(), {
      onEvent: (event) => event.type === "frame" ? this.#onFrame(event) : this.#user.onCaption(event),
      onDown: (reason) => this.#lose("down", `${reason} Reconnecting…`),
      onRefused: (message) => this.stop(sentence(message)),
    });
    this.#lose(this.running ? "connecting" : "off", "");
  }

  async #open() {
    if (this.running) return;
    try {
      this.#media = await openCamera();
    } catch (error) {
      return this.stop(PROBLEMS[error.name] ?? error.message);
    }
    if (this.#view.hidden) return this.stop();
    this.#media.getVideoTracks()[0].onended = () =>
      this.stop("The camera was disconnected. Connect it again.");
    this.#video.srcObject = this.#media;
    this.#video.play().catch(() => {});
    this.#nextFrame();
    this.#show("");
  }

  #show(problem) {
    const control = find("button.camera", this.#view);
    control.textContent = this.running
      ? "Stop the camera"
      : problem
      ? "Try the camera again"
      : "Start the camera";
    control.classList.toggle("primary", !this.running);
    this.#video.hidden = !this.running;
    find(".problem", this.#view).textContent = problem;
    this.restartStream();
    if (problem) find(".problem", this.#view).scrollIntoView({ block: "nearest" });
  }

  #lose(state, hint) {
    this.#face = NO_FACE;
    this.#hint = { text: "", since: -Infinity };
    setText(find(".hint", this.#view), hint);
    drawMouths(find("canvas", this.#view), this.#video, []);
    this.#enter(state);
  }

  #enter(state) {
    const before = this.#state;
    this.#state = state;
    if (state !== before) this.#user.onState(before);
  }

  #nextFrame() {
    this.#frameRequest = this.#video.requestVideoFrameCallback((now, { captureTime }) => {
      this.#nextFrame();
      if (this.#link?.ready) this.#link.send(this.#encode((captureTime ?? now) / 1000));
    });
  }

  #encode(seconds) {
    const { videoWidth, videoHeight } = this.#video;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(videoWidth, videoHeight));
    const [width, height] = [videoWidth * scale, videoHeight * scale];
    const canvas = Object.assign(this.#canvas, { width, height });
    canvas.getContext("2d", { willReadFrequently: true }).drawImage(this.#video, 0, 0, width, height);
    // toBlob waits for the browser to be idle, which delays frames and can reorder them.
    const jpeg = atob(canvas.toDataURL("image/jpeg", 0.88).split(",")[1]);
    const message = new Uint8Array(8 + jpeg.length);
    new DataView(message.buffer).setFloat64(0, seconds, true);
    for (let at = 0; at < jpeg.length; at++) message[8 + at] = jpeg.charCodeAt(at);
    return message;
  }

  #onFrame({ time, mouths, hint }) {
    // A camera may be faster than the model, so the server looks for no face in some frames.
    if (mouths.length) this.#face = { since: Math.min(this.#face.since, time), last: time };
    else if (time - this.#face.last > SETTLING_S) this.#face = NO_FACE;
    if (mouths.length || this.#face === NO_FACE) drawMouths(find("canvas", this.#view), this.#video, mouths);
    const interval = 0.9 * this.#pace.interval + 0.1 * Math.min(time - this.#pace.time, 0.5);
    this.#pace = { time, interval };
    const text = hint ?? (interval > LONGEST_INTERVAL_S ? TOO_SLOW : "");
    if (text !== this.#hint.text) this.#hint = { text, since: time };
    if (time - this.#hint.since > HINT_PATIENCE_S) setText(find(".hint", this.#view), text);
    this.#enter(time - this.#face.since >= SETTLING_S ? "watching" : "searching");
  }
}

function openCamera() {
  if (!navigator.mediaDevices) {
    throw new Error(
      "Browsers allow a camera only on localhost or over HTTPS: see lipread serve --certificate.",
    );
  }
  const video = { facingMode: "user", width: { ideal: 640 }, frameRate: { ideal: 25 } };
  return navigator.mediaDevices.getUserMedia({ video });
}
