// One reading of one file. It owns the segments, the corrections to them and the speakers' names.
// The server makes their labels and captions, so that those on the screen are those of every download.

import { form, send } from "./api.js";

const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");
const overlap = (one, other) => Math.min(one.end, other.end) - Math.max(one.start, other.start);
const best = (items, score) =>
  items.reduce((one, other) => score(other) > score(one) ? other : one, items[0]);

/** A speaker is known as "face 0" or "voice 0", since a voice's number moves while faces are still found. */
export const speakerOf = ({ face, voice = 0 }) => face === null ? `voice ${voice ?? 0}` : `face ${face}`;

/** The `face` and `voice` of a speaker's segments. */
export function fieldsOf(speaker) {
  const [kind, index] = speaker.split(" ");
  return { face: null, voice: null, [kind]: Number(index) };
}

export class Transcript extends EventTarget {
  id = newId();
  /** Shared by the readings of one file. */
  videoId = newId();
  title = "";
  fileName = "";
  isSample = false;
  /** How it was asked for: `{ model, lipsOnly, cropped, language, prompt }`. */
  options = {};
  /** "waiting", "reading", "finished", or "stopped" before the end. */
  state = "waiting";
  /** While it is read: `{ text, share }`. */
  progress = { text: "Waiting for its turn…", share: null };
  /** The server's `transcript.started` and `transcript.text.done` events, without the segments. */
  media = null;
  outcome = null;
  segments = [];
  faceCount = 0;
  /** By speaker: the typed name; for a voice, a time at which it speaks; and whom it was merged into. */
  names = {};
  heardAt = {};
  merged = {};
  /** Whether any words or speakers were put right. */
  corrected = false;
  /** The id of an earlier reading of the same file. */
  replaces = null;
  // The rest is not kept in sessionStorage.
  file = null;
  preview = null;
  mouths = [];
  /** From the server: the cues; whether they carry labels; and by speaker, `{ label, unnamed }`. */
  captions = [];
  labelled = false;
  labels = {};
  /** `{ text, undo }`, until the speakers are next changed. */
  lastMerge = null;
  /** It goes up with every change that could change the captions. */
  revision = 0;

  constructor(fields) {
    super();
    Object.assign(this, fields);
  }

  toJSON() {
    return { ...this, file: null, preview: null, mouths: [], captions: [], lastMerge: null };
  }

  get busy() {
    return ["waiting", "reading"].includes(this.state);
  }

  get edited() {
    return this.corrected || Object.values(this.names).some(Boolean);
  }

  get hasWords() {
    return this.segments.some(({ sure }) => sure);
  }

  /** Every face, and every voice that speaks or was named, in order of their numbers. */
  get speakers() {
    const faces = Array.from({ length: this.faceCount }, (_, face) => speakerOf({ face }));
    const voices = Object.keys(this.names).filter((speaker) => fieldsOf(speaker).face === null);
    return [...new Set([...faces, ...this.segments.map(speakerOf), ...voices])]
      .filter((speaker) => !(speaker in this.merged))
      .sort((one, other) => this.numberOf(one) - this.numberOf(other));
  }

  /** The speakers who have a sentence, and those who have none, such as bystanders. */
  get talkingAndSilent() {
    const [heard, { speakers }] = [new Set(this.segments.map(speakerOf)), this];
    return [true, false].map((talks) => speakers.filter((speaker) => heard.has(speaker) === talks));
  }

  numberOf(speaker) {
    const { face, voice } = fieldsOf(this.merged[speaker] ?? speaker);
    return face ?? this.faceCount + voice;
  }

  labelOf(speaker) {
    return this.labels[this.merged[speaker] ?? speaker]?.label ?? "";
  }

  update(fields) {
    Object.assign(this, fields);
    if (["segments", "names", "faceCount"].some((name) => name in fields)) this.revision++;
    this.dispatchEvent(new Event("change"));
  }

  /** Another reading of the same file, which starts with this one's names. */
  again(options) {
    const { id: replaces, videoId, title, fileName, isSample, file, preview, heardAt } = this;
    const same = { replaces, videoId, title, fileName, isSample, file, preview };
    const names = { ...this.names };
    for (const [speaker, into] of Object.entries(this.merged)) names[speaker] = names[into] ?? "";
    return new Transcript({ ...same, options, names, heardAt: { ...heardAt } });
  }

  /** Take another reading's names for the faces that have none. Its voices may be numbered otherwise. */
  adoptNames({ names }) {
    const faces = Object.entries(names).filter(([speaker]) => fieldsOf(speaker).face !== null);
    for (const [face, name] of faces) if (name && !this.names[face]) this.rename(face, name);
  }

  /** Take the server's last word on who said what, and keep what was typed during the reading. */
  finish({ segments, face_count: faceCount, ...outcome }) {
    this.segments = withCorrections(segments, this.segments);
    const [before, heardAt] = [Object.entries(this.names), this.heardAt];
    const isFace = (entry) => fieldsOf(entry[0]).face !== null;
    Object.assign(this, { faceCount, names: Object.fromEntries(before.filter(isFace)), heardAt: {} });
    // Voices have been numbered afresh, so each name goes to the voice that is heard where its own was.
    for (const [speaker, name] of before.filter((entry) => !isFace(entry) && entry[1])) {
      const time = heardAt[speaker];
      const heard = this.segments.find(({ face, start, end }) =>
        face === null && start <= time && time <= end
      );
      this.#name(heard && !this.names[speakerOf(heard)] ? speakerOf(heard) : this.#newVoice(), name);
    }
    this.update({ state: "finished", outcome: { ...outcome, text: "", words: [] }, names: this.names });
  }

  rename(speaker, name) {
    this.#name(speaker, name);
    this.update({ names: this.names, lastMerge: null });
  }

  /** The user's words are sure. They keep their times if there are as many as were read. */
  correct(segment, text) {
    const typed = text.split(/\s+/).filter(Boolean);
    segment.read ??= segment.words;
    const words = typed.length === segment.read.length
      ? typed.map((word, at) => ({ ...segment.read[at], word }))
      : [];
    Object.assign(segment, { text: typed.join(" "), words, sure: typed.length > 0, corrected: true });
    this.update({ segments: this.segments, corrected: true });
  }

  /** Someone who was not found, and who says nothing yet. */
  addSpeaker(name) {
    const speaker = this.#newVoice();
    this.rename(speaker, name);
    return speaker;
  }

  move(segment, speaker) {
    Object.assign(segment, fieldsOf(speaker));
    this.update({ segments: this.segments, corrected: true, lastMerge: null });
  }

  /** Give all of one speaker's sentences to another, who takes the name too if they have none. */
  merge(speaker, into) {
    const { names, merged, segments } = this;
    const said = segments.filter((segment) => speakerOf(segment) === speaker);
    const give = (to, fields) => {
      for (const segment of said) Object.assign(segment, fieldsOf(to));
      this.update({ ...fields, corrected: true });
    };
    const { [speaker]: name, ...others } = names;
    const faces = Object.keys(merged).filter((each) => merged[each] === speaker);
    if (fieldsOf(speaker).face !== null) faces.push(speaker);
    give(into, {
      names: { ...others, [into]: names[into] || (name ?? "") },
      merged: { ...merged, ...Object.fromEntries(faces.map((face) => [face, into])) },
      lastMerge: {
        text: `${this.labelOf(speaker)} was merged into ${this.labelOf(into)}.`,
        undo: () => give(speaker, { names, merged, lastMerge: null }),
      },
    });
  }

  async fetchCaptions() {
    const numbers = this.speakers.map((speaker) => [speaker, this.numberOf(speaker)]);
    const response = await send("v1/captions", { method: "POST", json: this.#body() });
    const { captions, labelled, speakers } = await response.json();
    const labels = Object.fromEntries(numbers.map(([speaker, number]) => [speaker, speakers[number]]));
    this.update({ captions, labelled, labels });
  }

  async subtitles(format) {
    return (await send("v1/subtitles", { method: "POST", json: { format, ...this.#body() } })).blob();
  }

  async captionedVideo(format, burn, signal) {
    const body = form({ format, burn, transcript: JSON.stringify(this.#body()), file: this.file });
    return (await send("v1/captioned-videos", { method: "POST", body, signal })).blob();
  }

  async makePreview(signal) {
    const plays = document.createElement("video").canPlayType('video/mp4; codecs="avc1.64001f, mp4a.40.2"');
    const body = form({ format: plays ? "mp4" : "webm", file: this.file });
    this.update({ preview: await (await send("v1/previews", { method: "POST", body, signal })).blob() });
  }

  #body() {
    const names = [];
    for (const speaker of this.speakers) names[this.numberOf(speaker)] = this.names[speaker];
    const segments = this.segments.map((segment) => {
      const { start, end, text, sure, language, words } = segment;
      return { start, end, text, sure, language, words, ...fieldsOf(speakerOf(segment)) };
    });
    const speakers = Array.from(names, (name) => name ?? "");
    return { segments, speakers, "face_count": this.faceCount, "frame_rate": this.outcome?.frame_rate };
  }

  #name(speaker, name) {
    this.names[speaker] = name;
    const said = this.segments.filter((segment) => speakerOf(segment) === speaker);
    const longest = best(said, ({ start, end }) => end - start);
    if (longest) this.heardAt[speaker] = (longest.start + longest.end) / 2;
  }

  #newVoice() {
    const voices = this.speakers.map((speaker) => fieldsOf(speaker).voice ?? -1);
    return speakerOf({ face: null, voice: Math.max(-1, ...voices) + 1 });
  }
}

/** The settled segments, which may be cut at other words than the early ones that the user corrected. */
function withCorrections(settled, early) {
  const beside = (segment, others) => others.filter((other) => overlap(segment, other) > 0);
  const [kept, dropped] = [new Set(early.filter(({ corrected }) => corrected)), new Set()];
  // The set grows as it is gone through, until no word is in both lists or in neither.
  for (const segment of kept) {
    const rivals = beside(segment, settled);
    for (const rival of rivals) {
      dropped.add(rival);
      for (const each of beside(rival, early)) kept.add(each);
    }
    const closest = best(
      rivals,
      (rival) => overlap(segment, rival) + (rival.face === segment.face ? 1e-3 : 0),
    );
    if (closest) Object.assign(segment, fieldsOf(speakerOf(closest)));
  }
  // A sentence that has not changed keeps its object, and so its row keeps the focus.
  const key = ({ start, end, face, text }) => JSON.stringify([start, end, face, text]);
  const unchanged = new Map(early.map((segment) => [key(segment), segment]));
  const rest = settled.filter((segment) => !dropped.has(segment))
    .map((segment) => Object.assign(unchanged.get(key(segment)) ?? {}, segment));
  return [...new Set([...kept, ...rest])].sort((one, other) => one.start - other.start);
}
