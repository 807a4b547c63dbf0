// Runs before the page. It puts the camera, the voices and the long timers in a test's hands,
// so that no result depends on how fast the machine is.

const timers = new Map();
const { setTimeout: startTimer, clearTimeout: stopTimer } = window;
let lastTimer = 0;
window.setTimeout = (work, delay) => {
  if (!(delay >= 5000)) return startTimer(work, delay);
  timers.set(--lastTimer, work);
  return lastTimer;
};
window.clearTimeout = (id) => timers.delete(id) || stopTimer(id);
window.expireTimers = () => [...timers].forEach(([id, work]) => timers.delete(id) && work());

window.spoken = [];
window.voiceWorks = true;
speechSynthesis.speak = (utterance) => {
  if (window.voiceWorks === "stuck") return;
  if (!window.voiceWorks) return utterance.onerror({ error: "synthesis-failed" });
  window.spoken.push(utterance.text);
  utterance.onstart();
  utterance.onend();
};

const picture = Object.assign(document.createElement("canvas"), { width: 320, height: 240 });
const pen = picture.getContext("2d", { willReadFrequently: true });
const camera = { socket: null, unanswered: 0, seconds: 0, onFrame: null, video: null, onAnswer() {} };

window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    Object.assign(camera, { socket: this, unanswered: 0 }).onAnswer();
    this.addEventListener("message", ({ data }) => {
      if (camera.socket === this && JSON.parse(data).type === "frame") camera.unanswered--;
      startTimer(camera.onAnswer);
    });
  }
};

const { requestVideoFrameCallback } = HTMLVideoElement.prototype;
const { drawImage } = CanvasRenderingContext2D.prototype;

window.useScriptedCamera = () => {
  navigator.mediaDevices.getUserMedia = () => {
    const stream = picture.captureStream();
    pen.fillRect(0, 0, picture.width, picture.height);
    return Promise.resolve(stream);
  };
  HTMLVideoElement.prototype.requestVideoFrameCallback = function (onFrame) {
    if (!this.srcObject) return requestVideoFrameCallback.call(this, onFrame);
    Object.assign(camera, { onFrame, video: this });
  };
  CanvasRenderingContext2D.prototype.drawImage = function (source, ...place) {
    drawImage.call(this, source === camera.video ? picture : source, ...place);
  };
};

async function until(condition, patience) {
  const deadline = performance.now() + 1000 * patience;
  while (!condition()) {
    if (performance.now() > deadline) throw new Error(`Never true: ${condition}`);
    await new Promise((resolve) => {
      camera.onAnswer = resolve;
      startTimer(resolve, 50);
    });
  }
}

/** Show each JPEG for one frame. The next waits for the server's answer, unless it is to hang. */
window.film = async (jpegs, frameRate, hangs, patience) => {
  for (const jpeg of jpegs) {
    const bytes = Uint8Array.from(atob(jpeg), (char) => char.charCodeAt(0));
    pen.drawImage(await createImageBitmap(new Blob([bytes])), 0, 0);
    await until(() => camera.socket?.readyState === WebSocket.OPEN && camera.video?.videoWidth, patience);
    camera.unanswered++;
    camera.onFrame(0, { captureTime: 1000 * (camera.seconds += 1 / frameRate) });
    await until(() => hangs || !camera.unanswered, patience);
  }
};
