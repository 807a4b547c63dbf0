// This tab's transcripts. It owns their list, which one is shown, the queue of files, and their storage.

import { events, form, send, ServerError } from "./api.js";
import { clock, showError } from "./dom.js";
import { Store } from "./storage.js";
import { Transcript } from "./transcript.js";

// A closed tab cannot delete its videos, so any later visit deletes those that are this old.
const KEPT_MS = 24 * 3600 * 1000;

export class Library {
  transcripts = [];
  shown = null;
  #videos = new Store("videos");
  #reading = null;
  #onChange;
  #onFailure;

  constructor(onChange, onFailure) {
    this.#onChange = onChange;
    this.#onFailure = onFailure;
  }

  /** The words are in sessionStorage, which is this tab's alone. Their videos follow from IndexedDB. */
  async restore() {
    const { transcripts = [], shown } = JSON.parse(sessionStorage.getItem("transcripts")) ?? {};
    transcripts.forEach((fields) => this.#list(new Transcript(fields)));
    this.show(this.transcripts.find(({ id }) => id === shown) ?? this.transcripts.at(-1));
    for (const { id, storedAt, file, mouths } of await this.#videos.all()) {
      const transcript = this.transcripts.find((each) => each.id === id);
      if (transcript) transcript.update({ file, mouths });
      else if (Date.now() - storedAt > KEPT_MS) this.#videos.delete(id);
    }
  }

  /** Read a file when its turn comes. If that succeeds, `replaces` is closed, if it has no words to lose. */
  add(file, title, options, replaces = null) {
    const transcript = new Transcript({ file, fileName: file.name, title, options, replaces: replaces?.id });
    const busy = this.#reading !== null;
    this.#list(transcript);
    this.show(busy ? this.shown : transcript);
    this.#readNext();
  }

  show(transcript) {
    this.shown = transcript ?? null;
    this.#changed();
  }

  /** What was read so far stays, if there is any. */
  cancel(transcript) {
    if (this.#reading?.transcript === transcript) this.#reading.controller.abort();
    else this.close(transcript);
  }

  close(transcript) {
    if (this.#reading?.transcript === transcript) this.#reading.controller.abort();
    this.transcripts = this.transcripts.filter((each) => each !== transcript);
    this.#videos.delete(transcript.id);
    const waiting = this.transcripts.find(({ state }) => state === "waiting");
    this.show(this.shown === transcript ? waiting ?? this.transcripts.at(-1) : this.shown);
  }

  #list(transcript) {
    this.transcripts.push(transcript);
    transcript.addEventListener("change", () => this.#changed(transcript));
  }

  #changed(transcript = null) {
    if (transcript?.state !== "reading") this.#save();
    this.#onChange();
  }

  #save() {
    const transcripts = this.transcripts.filter(({ state }) => ["finished", "stopped"].includes(state));
    try {
      sessionStorage.setItem("transcripts", JSON.stringify({ transcripts, shown: this.shown?.id }));
    } catch {
      showError(new Error("The browser has no room to keep these transcripts through a reload. Close some."));
    }
  }

  async #readNext() {
    const transcript = this.transcripts.find(({ state }) => state === "waiting");
    if (this.#reading || !transcript) return;
    this.#reading = { transcript, controller: new AbortController() };
    try {
      await read(transcript, this.#reading.controller.signal);
      const replaced = this.transcripts.find(({ id }) => id === transcript.replaces);
      if (replaced && !replaced.edited && !replaced.hasWords) this.close(replaced);
    } catch (error) {
      if (transcript.segments.length) transcript.update({ state: "stopped" });
      else this.close(transcript);
      if (error.name !== "AbortError") this.#onFailure(transcript, error);
    }
    const { id, file, mouths } = transcript;
    if (this.transcripts.includes(transcript)) this.#videos.put({ id, file, mouths, storedAt: Date.now() });
    this.#reading = null;
    this.#readNext();
  }
}

async function read(transcript, signal) {
  const { file, options: { model, lipsOnly, cropped, language } } = transcript;
  const report = (text, share = null) => transcript.update({ state: "reading", progress: { text, share } });
  const body = form({
    model,
    language,
    cropped,
    modality: lipsOnly && "video",
    "response_format": "verbose_json",
    "include[]": "mouths",
    stream: true,
    file,
  });
  report("Sending the file…");
  for await (const event of events(await send("v1/audio/transcriptions", { method: "POST", body, signal }))) {
    const { type, duration, seconds } = event;
    if (type === "transcript.download") {
      const size = `${Math.round(event.bytes / 1e6)} of ${Math.round(event.total / 1e6)} MB`;
      if (event.bytes === event.total) report(`Preparing ${event.name}, which is done once…`);
      else report(`Downloading ${event.name}, which is done once: ${size}`, event.bytes / event.total);
    } else if (type === "transcript.started") {
      transcript.update({ media: event });
    } else if (type === "transcript.progress") {
      transcript.mouths.push(...event.mouths);
      report(
        `Reading: ${clock(seconds)}${duration ? ` of ${clock(duration)}` : ""}`,
        duration && seconds / duration,
      );
    } else if (type === "transcript.segment") {
      transcript.update({ segments: [...transcript.segments, event.segment] });
    } else if (type === "transcript.text.done") {
      return transcript.update({
        state: "finished",
        outcome: { ...event, text: "", segments: [], words: [] },
      });
    }
  }
  throw new ServerError("The server stopped before the end of the file.");
}
