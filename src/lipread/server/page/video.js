// The Video tab: a file is read, and then played with its mouths and captions.

import { request } from "./api.js";
import { action, clock, describe, drawMouths, element, find } from "./dom.js";

const DOWNLOADS = { srt: "Download .srt", vtt: ".vtt", txt: ".txt" };
// In seconds: how long a caption outlasts its speech, and how long a sighting of a mouth stands.
const CAPTION_HOLD = 1;
const MOUTH_HOLD = 0.2;
const NOTHING = { segments: [], mouths: [], subtitles: {} };

const view = find("#video");
const player = find("video", view);
const status = find("#video-status");
let chosen = null;
let result = NOTHING;
let reading = new AbortController();

async function read(file, title = file.name) {
  chosen = { file, title };
  reading.abort();
  const { signal } = (reading = new AbortController());
  URL.revokeObjectURL(player.src);
  Object.assign(player, { src: URL.createObjectURL(file), hidden: false });
  show(NOTHING);
  status.textContent = `Reading ${title}…`;
  find("#reading").hidden = false;
  try {
    show(await request("v1/audio/transcriptions", { method: "POST", body: form(file), signal }));
    const notes = [result.segments.length ? result.advice : "No speech was found.", ...result.warnings];
    if (player.error) notes.push("This browser cannot play the file.");
    status.textContent = [title, ...notes].filter(Boolean).join("\n");
    if (!view.hidden) player.play().catch(() => {});
  } catch (error) {
    if (!signal.aborted) status.textContent = `${title} could not be read.`;
    throw error;
  } finally {
    if (!signal.aborted) find("#reading").hidden = true;
  }
}

function form(file) {
  const fields = new FormData();
  fields.set("model", find("#model").value);
  fields.set("response_format", "verbose_json");
  fields.set("modality", find("#lips-only").checked ? "video" : "auto");
  for (const extra of ["mouths", "subtitles"]) fields.append("include[]", extra);
  fields.set("file", file);
  return fields;
}

function show(transcript) {
  result = transcript;
  const severalFaces = new Set(result.segments.map((segment) => segment.face)).size > 1;
  find("#segments").replaceChildren(...result.segments.map((segment) => row(segment, severalFaces)));
  for (const link of find("#downloads").children) URL.revokeObjectURL(link.href);
  find("#downloads").replaceChildren(...(result.text ? Object.keys(DOWNLOADS).map(download) : []));
  follow();
}

function row(segment, showFace) {
  const onclick = () => {
    player.currentTime = Math.max(0, segment.start - 0.3);
    player.play().catch(() => {});
  };
  const time = clock(segment.start);
  const seek = element("button", { className: "quiet", ariaLabel: `Play from ${time}`, onclick }, time);
  return element("li", {}, seek, describe(segment, showFace));
}

function download(kind) {
  const href = URL.createObjectURL(new Blob([result.subtitles[kind]], { type: "application/octet-stream" }));
  const name = `${chosen.file.name.replace(/\.[^.]*$/, "")}.${kind}`;
  return element(
    "a",
    { className: "button", href, download: name, ariaLabel: `Download .${kind}` },
    DOWNLOADS[kind],
  );
}

/** Bring the caption and the mouths up to the player's time. */
function follow() {
  const now = player.currentTime;
  const segment = result.segments.findLast((each) =>
    each.sure && each.start <= now && now < each.end + CAPTION_HOLD
  );
  const spoken = (
    { word, start, end },
  ) => [start <= now && now < end ? element("mark", {}, word) : word, " "];
  const words = segment?.words.length ? segment.words.flatMap(spoken) : [segment?.text ?? ""];
  find(".caption", view).replaceChildren(...words);
  const recent = result.mouths.slice(mouthsUntil(now - MOUTH_HOLD), mouthsUntil(now + MOUTH_HOLD / 4));
  drawMouths(find("canvas", view), player, new Map(recent.map((mouth) => [mouth.face, mouth])).values());
}

function mouthsUntil(time) {
  let [low, high] = [0, result.mouths.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (result.mouths[middle].time <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

function followFrames() {
  follow();
  player.requestVideoFrameCallback(followFrames);
}

const readAgain = action(() => chosen && !view.hidden && read(chosen.file, chosen.title));

export function setUpVideo(showThisTab) {
  followFrames();
  player.ontimeupdate = follow;
  find("#choose").onclick = () => find("#file").click();
  find("#file").onchange = action(({ target }) => {
    const [file] = target.files;
    target.value = "";
    return file && read(file);
  });
  find("#sample").onclick = action(async () => {
    const sample = new File([await (await fetch("sample.mp4")).blob()], "sample.mp4", { type: "video/mp4" });
    await read(sample, "The sample: a drawn face with a synthetic voice");
  });
  find("#lips-only").onchange = readAgain;
  find("#model").addEventListener("change", readAgain);
  document.ondragover = document.ondragleave = (event) => {
    event.preventDefault();
    view.classList.toggle("dragging", event.type === "dragover");
  };
  document.ondrop = action((event) => {
    view.classList.remove("dragging");
    const [file] = event.dataTransfer.files;
    if (!file) return;
    event.preventDefault();
    showThisTab();
    return read(file);
  });
  return { leave: () => player.pause() };
}
