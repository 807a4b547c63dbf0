// Small helpers. Text only ever enters the page as text nodes, never as markup.

const OVERLAY_WIDTH = 720;

export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function showError(error) {
  const message = error?.message ?? "";
  find("#alert").textContent = message;
  if (message) find("#alert").scrollIntoView({ block: "nearest" });
}

/** An event handler whose failure is shown on the page. */
export const action = (work) => async (event) => {
  showError(null);
  try {
    await work(event);
  } catch (error) {
    if (error.name !== "AbortError") showError(error);
  }
};

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

/** A segment's words, with how far they can be trusted. */
export function describe(segment, showFace = false) {
  const notes = [segment.sure ? `${Math.round(segment.confidence * 100)}% confident` : "Not sure: a guess"];
  if (showFace) notes.unshift(segment.face === null ? "Unseen voice" : `Face ${segment.face}`);
  const className = segment.sure ? "text" : "text unsure";
  return element(
    "span",
    { className },
    element("bdi", {}, segment.text),
    element("small", {}, notes.join(" · ")),
  );
}

/** Frame each mouth. The canvas takes the video's shape, so that the two are fitted to the screen alike. */
export function drawMouths(canvas, video, mouths) {
  const rows = Math.round((OVERLAY_WIDTH * video.videoHeight) / video.videoWidth) || 1;
  if (canvas.width !== OVERLAY_WIDTH || canvas.height !== rows) {
    Object.assign(canvas, { width: OVERLAY_WIDTH, height: rows });
  }
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.beginPath();
  for (const { x, y, size } of mouths) {
    const [width, height] = [0.8 * size * canvas.width, 0.46 * size * canvas.width];
    pen.roundRect(x * canvas.width - width / 2, y * canvas.height - height / 2, width, height, height / 5);
  }
  for (const [strokeStyle, lineWidth] of [["#0b3d4099", 6], ["#6ff5ee", 3]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).stroke();
  }
}
