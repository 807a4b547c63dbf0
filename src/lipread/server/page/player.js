// The video, with its boxes and captions. It owns what is playing, and asks for a preview where it must.

import { element, find, setText } from "./dom.js";
import { colourOf, COLOURS, drawMouths } from "./overlay.js";

// How long a caption outlasts its speech, and how long a sighting of a mouth stands.
const CAPTION_HOLD_S = 1;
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
  #named = false;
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
    const cueStyles = new CSSStyleSheet();
    for (const colour of COLOURS) {
      cueStyles.insertRule(`::cue(.colour-${colour.slice(1)}) { color: ${colour} }`);
    }
    document.adoptedStyleSheets = [cueStyles];
    new ResizeObserver(() => this.#follow()).observe(video);
  }

  show(transcript) {
    if (transcript !== this.#transcript) {
      this.#previewing?.abort();
      this.#previewing = null;
    }
    this.#transcript = transcript;
    this.#named = transcript?.namesSpeakers ?? false;
    const source = transcript?.preview ?? transcript?.file ?? null;
    if (source !== this.#source) {
      this.#source = source;
      URL.revokeObjectURL(this.#video.src);
      if (source) this.#video.src = URL.createObjectURL(source);
      else this.#video.removeAttribute("src");
      this.#video.load();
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
    const begun = (transcript?.segments ?? []).filter(({ start, end }) =>
      start <= now && now < end + CAPTION_HOLD_S
    );
    const latest = (items) => [...new Map(items.map((item) => [item.face, item])).values()];
    const captions = latest(begun.filter(({ sure }) => sure)).map((segment) => this.#caption(segment, now));
    find(".caption", this.#frame).replaceChildren(...captions);
    const mouths = transcript?.mouths ?? [];
    const recent = mouths.slice(
      countUntil(mouths, now - MOUTH_HOLD_S),
      countUntil(mouths, now + MOUTH_HOLD_S / 4),
    );
    const nameOf = (face) => this.#named ? transcript.nameOf(face) : "";
    drawMouths(find("canvas", this.#frame), this.#video, this.#video.hidden ? [] : latest(recent), nameOf);
    this.#onSpoken(latest(begun));
  }

  /** The text is kept as it is spaced, since not every language puts spaces between words. */
  #caption({ face, text, words }, now) {
    const line = element("p");
    line.style.setProperty("--face", colourOf(face));
    if (this.#named) line.append(element("bdi", { className: "name" }, this.#transcript.nameOf(face)), " ");
    const said = line.appendChild(element("bdi"));
    let at = 0;
    for (const { word, start, end } of words) {
      const from = text.indexOf(word, at);
      if (from < 0) break;
      said.append(text.slice(at, from), start <= now && now < end ? element("mark", {}, word) : word);
      at = from + word.length;
    }
    said.append(text.slice(at));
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
    for (const { start, end, face, text, sure } of shown ? this.#transcript.segments : []) {
      const line = this.#named ? `${this.#transcript.nameOf(face)}: ${text}` : text;
      const safe = line.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
      if (sure) {
        this.#track.addCue(new VTTCue(start, end, `<c.colour-${colourOf(face).slice(1)}>${safe}</c>`));
      }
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
