// The video, with its boxes and captions. It owns what is playing, and asks for a preview where it must.

import { element, find, setText } from "./dom.js";
import { colourOf, drawMouths } from "./overlay.js";
import { speakerOf } from "./transcript.js";

// How long a sentence stays marked after it is said, and how long a sighting of a mouth stands.
const SENTENCE_HOLD_S = 1;
const MOUTH_HOLD_S = 0.2;
const LEAD_IN_S = 0.3;
// Browsers give no sign of sound that they cannot decode: they play the picture in silence.
const PLAYABLE_SOUND = /^(aac|mp3|opus|vorbis|flac|pcm_(s16le|s24le|f32le|u8))$/;

export class Player {
  #frame = find("#player");
  #video = find("video", this.#frame);
  #track = this.#video.addTextTrack("captions", "Transcript");
  #transcript = null;
  #source = null;
  #previewing = null;
  /** Where each video was left, in seconds. */
  #places = new Map();
  #onSpoken;

  /** `onSpoken` is given the segments that are being said, as the video plays. */
  constructor(onSpoken) {
    this.#onSpoken = onSpoken;
    const video = this.#video;
    video.onerror = video.onloadedmetadata = () => this.#checkPlayable();
    video.ontimeupdate = video.onloadeddata = () => this.#follow();
    const everyFrame = () => {
      this.#follow();
      video.requestVideoFrameCallback(everyFrame);
    };
    everyFrame();
    find("#full-screen").onclick = () => this.#enterFullScreen();
    // The browser's own button shows the video alone, and there only a text track is seen.
    document.addEventListener(
      "fullscreenchange",
      () => this.#showTrack(document.fullscreenElement === video),
    );
    video.addEventListener("webkitbeginfullscreen", () => this.#showTrack(true));
    video.addEventListener("webkitendfullscreen", () => this.#showTrack(false));
    this.#track.mode = "hidden";
    new ResizeObserver(() => this.#follow()).observe(video);
  }

  show(transcript) {
    if (transcript !== this.#transcript) {
      this.#previewing?.abort();
      this.#previewing = null;
      if (this.#video.readyState) this.#places.set(this.#transcript.videoId, this.#video.currentTime);
    }
    this.#transcript = transcript;
    const source = transcript?.preview ?? transcript?.file ?? null;
    if (source !== this.#source) {
      this.#source = source;
      URL.revokeObjectURL(this.#video.src);
      if (source) this.#video.src = URL.createObjectURL(source);
      else this.#video.removeAttribute("src");
      this.#video.load();
      this.#video.currentTime = this.#places.get(transcript?.videoId) ?? 0;
      this.#cover("");
    }
    this.#checkPlayable();
    this.#follow();
  }

  playFrom(seconds) {
    this.#video.currentTime = Math.max(0, seconds - LEAD_IN_S);
    this.#video.play().catch(() => {});
    this.#frame.scrollIntoView({ block: "nearest" });
  }

  pause() {
    this.#video.pause();
  }

  /** A notice stands in for a picture that cannot be shown. */
  #cover(notice) {
    setText(find(".problem", this.#frame), notice);
    this.#video.hidden = find("#full-screen").hidden = !this.#source || notice !== "";
  }

  async #checkPlayable() {
    const [video, transcript] = [this.#video, this.#transcript];
    if (!this.#source || !transcript.media) return;
    if (transcript.preview) return this.#cover(video.error ? "This browser cannot play video." : "");
    const { video_codec: picture, audio_codec: sound } = transcript.media;
    const blank = picture && video.readyState >= video.HAVE_METADATA && !video.videoWidth;
    if (this.#previewing || !(video.error || blank || (sound && !PLAYABLE_SOUND.test(sound)))) return;
    const { signal } = (this.#previewing = new AbortController());
    video.pause();
    this.#cover("This browser cannot play the file as it is. Making a copy that it can…");
    await transcript.makePreview(signal).catch((error) => {
      if (!signal.aborted) this.#cover(`No copy could be made to play. ${error.message}`);
    });
  }

  #follow() {
    const [transcript, now] = [this.#transcript, this.#video.currentTime];
    const { captions = [], segments = [], mouths = [], labelled = false } = transcript ?? {};
    const showing = captions.filter(({ start, end }) => start <= now && now < end);
    find(".caption", this.#frame).replaceChildren(...showing.map((caption) => this.#caption(caption, now)));
    const recent = mouths.slice(
      countUntil(mouths, now - MOUTH_HOLD_S),
      countUntil(mouths, now + MOUTH_HOLD_S / 4),
    );
    const latest = new Map(this.#video.hidden ? [] : recent.map((mouth) => [mouth.face, mouth]));
    const boxes = [...latest.values()].map((mouth) => ({
      ...mouth,
      label: labelled && transcript.labelOf(speakerOf(mouth)),
      colour: colourOf(transcript.numberOf(speakerOf(mouth))),
    }));
    drawMouths(find("canvas", this.#frame), this.#video, boxes);
    const begun = segments.filter(({ start, end }) => start <= now && now < end + SENTENCE_HOLD_S);
    const spoken = begun.filter(({ end }) => now < end);
    this.#onSpoken(spoken.length ? spoken : begun.slice(-1));
  }

  /** One of the server's cues, with the word that is being said marked. */
  #caption({ start, end, speaker, speech, colour }, now) {
    const [transcript, text] = [this.#transcript, speech.join("\n")];
    const said = transcript.segments.filter((each) =>
      each.sure && each.start < end && start < each.end &&
      (!speaker || transcript.labelOf(speakerOf(each)) === speaker)
    );
    const line = element("p", {}, speaker && element("bdi", { className: "name" }, speaker), speaker && " ");
    line.style.setProperty("--face", colour);
    const shown = line.appendChild(element("bdi"));
    let at = 0;
    for (
      const word of said.flatMap(({ words }) => words).filter((each) => each.start + each.end > 2 * start)
    ) {
      const from = text.indexOf(word.word, at);
      if (from < 0) break;
      const spoken = word.start <= now && now < word.end;
      shown.append(text.slice(at, from), spoken ? element("mark", {}, word.word) : word.word);
      at = from + word.word.length;
    }
    shown.append(text.slice(at));
    return line;
  }

  #enterFullScreen() {
    if (this.#frame.requestFullscreen) this.#frame.requestFullscreen();
    // An iPhone gives the whole screen only to a video.
    else this.#video.webkitEnterFullscreen();
  }

  #showTrack(shown) {
    for (const cue of [...this.#track.cues]) this.#track.removeCue(cue);
    this.#track.mode = shown ? "showing" : "hidden";
    for (const { start, end, lines } of shown ? this.#transcript.captions : []) {
      const text = lines.join("\n").replaceAll("&", "&amp;").replaceAll("<", "&lt;");
      this.#track.addCue(new VTTCue(start, end, text));
    }
  }
}

function countUntil(mouths, time) {
  let [low, high] = [0, mouths.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (mouths[middle].time <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}
