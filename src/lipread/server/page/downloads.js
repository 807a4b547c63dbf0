// The buttons that download a transcript, as subtitles or within its video.

import { action, download, find, findAll } from "./dom.js";

// Matroska can hold any picture and sound as they are.
const CONTAINERS = { mp4: "mp4", m4v: "mp4", mov: "mov" };

export class Downloads {
  #transcript = null;
  #making = null;

  constructor() {
    for (const each of findAll("[data-format]")) {
      each.onclick = action(async () => {
        const [transcript, { format }] = [this.#transcript, each.dataset];
        download(await transcript.subtitles(format), `${stem(transcript)}.${format}`);
      });
    }
    find("#with-track").onclick = action(() => this.#makeVideo(false));
    find("#burnt-in").onclick = action(() => this.#makeVideo(true));
    find("#making button").onclick = () => this.#making.abort();
  }

  show(transcript) {
    this.#transcript = transcript;
    find("#downloads").hidden = !transcript?.hasWords;
    const possible = transcript?.file && transcript.media?.video_codec && !transcript.busy;
    find("#video-downloads").hidden = !possible || this.#making !== null;
    find("#making").hidden = this.#making === null;
  }

  async #makeVideo(burn) {
    const [transcript, pressed] = [this.#transcript, document.activeElement];
    const format = burn ? "mp4" : CONTAINERS[transcript.fileName.split(".").at(-1).toLowerCase()] ?? "mkv";
    const cancel = find("#making button");
    this.#making = new AbortController();
    this.show(transcript);
    cancel.focus();
    try {
      const video = await transcript.captionedVideo(format, burn, this.#making.signal);
      download(video, `${stem(transcript)}-${burn ? "captioned" : "subtitled"}.${format}`);
    } finally {
      const waited = document.activeElement === cancel;
      this.#making = null;
      this.show(this.#transcript);
      if (waited && pressed instanceof HTMLElement) pressed.focus({ preventScroll: true });
    }
  }
}

const stem = ({ fileName }) => fileName.replace(/\.[^.]*$/, "");
