// Each speaker's picture, cut from the video at a moment when they speak.

import { element } from "./dom.js";
import { colourOf } from "./overlay.js";
import { fieldsOf } from "./transcript.js";

const SIDE_PX = 128;
// In widths of the mouth's crop: a portrait's side, and how far its middle is above the mouth.
const [SIDE, RISE] = [2.6, 0.45];

const cuts = new WeakMap();
// One hidden video is open at a time.
let lastCut = Promise.resolve(null);

/** A view of one speaker's picture. A voice with no face has a sign instead. */
export function portrait(transcript, speaker) {
  const { face } = fieldsOf(speaker);
  const canvas = element("canvas", { width: SIDE_PX, height: SIDE_PX });
  const node = element("span", { className: face === null ? "portrait voice" : "portrait" }, canvas);
  let wanted = null;
  async function update() {
    node.style.setProperty("--face", colourOf(transcript.numberOf(speaker)));
    const cut = face === null ? null : cutOnce(transcript, face);
    if (cut === wanted) return;
    const picture = await (wanted = cut);
    if (picture && cut === wanted) canvas.getContext("2d").drawImage(picture, 0, 0);
  }
  return { node, update };
}

/** A face is cut as soon as it is seen, and again when it is known where it speaks. */
function cutOnce(transcript, face) {
  const { file, preview, busy, mouths, segments } = transcript;
  if (!file) return null;
  if (!cuts.has(transcript)) cuts.set(transcript, new Map());
  const [known, key] = [cuts.get(transcript), [face, busy, Boolean(preview)].join()];
  if (!known.has(key)) {
    const [seen, said] = [mouths, segments].map((items) => items.filter((each) => each.face === face));
    const speaking = seen.filter(({ time }) => said.some(({ start, end }) => start <= time && time <= end));
    const mouth = speaking[speaking.length >> 1] ?? seen[seen.length >> 1];
    if (!mouth) return null;
    known.set(key, lastCut = lastCut.then(() => cut(preview ?? file, mouth)));
  }
  return known.get(key);
}

/** Null if the browser cannot play the file. */
async function cut(source, { time, x, y, size }) {
  const video = element("video", { muted: true, preload: "auto", src: URL.createObjectURL(source) });
  await new Promise((resolve) => {
    video.onloadedmetadata = () => (video.currentTime = time);
    video.onseeked = video.onerror = resolve;
  });
  const { videoWidth: width, videoHeight: height } = video;
  const side = SIDE * size * width;
  const [left, top] = [x * width - side / 2, y * height - side / 2 - RISE * size * width];
  const picture = width ? element("canvas", { width: SIDE_PX, height: SIDE_PX }) : null;
  picture?.getContext("2d").drawImage(video, left, top, side, side, 0, 0, SIDE_PX, SIDE_PX);
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.load();
  return picture;
}
