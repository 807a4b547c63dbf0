// One file's transcript. It owns the segments, the corrections to them and the faces' names.

import { form, send } from "./api.js";

export class Transcript extends EventTarget {
  id = crypto.getRandomValues(new Uint32Array(2)).join("-");
  title = "";
  fileName = "";
  /** How it was asked for: `{ model, lipsOnly, cropped, language }`. */
  options = {};
  /** "waiting", "reading", "finished", or "stopped" before the end. */
  state = "waiting";
  /** While it is read: `{ text, share }`. */
  progress = { text: "Waiting for its turn…", share: null };
  /** The server's `transcript.started` and `transcript.text.done` events, without the segments. */
  media = null;
  outcome = null;
  segments = [];
  names = [];
  edited = false;
  /** The id of an earlier reading of the same file. */
  replaces = null;
  // These are too large for sessionStorage.
  file = null;
  preview = null;
  mouths = [];

  constructor(fields) {
    super();
    Object.assign(this, fields);
  }

  toJSON() {
    return { ...this, file: null, preview: null, mouths: [] };
  }

  get faces() {
    const faces = new Set(this.segments.map(({ face }) => face));
    for (const { face } of this.mouths) faces.add(face);
    return [...faces].filter((face) => face !== null).sort((one, other) => one - other);
  }

  get hasWords() {
    return this.segments.some(({ sure }) => sure);
  }

  nameOf(face) {
    return face === null ? "Off screen" : this.names[face]?.trim() || `Face ${face}`;
  }

  /** One unnamed speaker needs no label. */
  get namesSpeakers() {
    return this.names.some(Boolean) || this.faces.length > 1 ||
      new Set(this.segments.map(({ face }) => face)).size > 1;
  }

  update(fields) {
    Object.assign(this, fields);
    this.dispatchEvent(new Event("change"));
  }

  rename(face, name) {
    this.update({ names: Object.assign([...this.names], { [face]: name }), edited: true });
  }

  /** The user's words are sure. They keep their times if there are as many as were read. */
  correct(segment, text) {
    const typed = text.split(/\s+/).filter(Boolean);
    segment.read ??= segment.words;
    const words = typed.length === segment.read.length
      ? typed.map((word, at) => ({ ...segment.read[at], word }))
      : [];
    Object.assign(segment, { text: typed.join(" "), words, sure: typed.length > 0, corrected: true });
    this.update({ edited: true });
  }

  async subtitles(format) {
    const speakers = this.names.some(Boolean) ? Array.from(this.names, (name) => name ?? "") : [];
    return (await send("v1/subtitles", {
      method: "POST",
      json: { format, speakers, segments: this.segments },
    })).blob();
  }

  async makePreview(signal) {
    const plays = document.createElement("video").canPlayType('video/mp4; codecs="avc1.64001f, mp4a.40.2"');
    const body = form({ format: plays ? "mp4" : "webm", file: this.file });
    this.update({ preview: await (await send("v1/previews", { method: "POST", body, signal })).blob() });
  }
}
