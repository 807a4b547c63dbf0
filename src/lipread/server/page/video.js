// The Video tab: it takes files and choices, and shows whatever the library holds.

import { send } from "./api.js";
import { keepCaptioned } from "./captions.js";
import { Choices, describe } from "./choices.js";
import { action, button, element, find, onFilesChosen, sentence, setText, showError } from "./dom.js";
import { Downloads } from "./downloads.js";
import { Library } from "./library.js";
import { modelNamed } from "./models.js";
import { Player } from "./player.js";
import { SpeakersView } from "./speakers-view.js";
import { TranscriptView } from "./transcript-view.js";
import { Views } from "./views.js";

const STATES = { waiting: " (waiting)", reading: " (reading)", stopped: " (stopped)", finished: "" };

const view = find("#video");
const library = new Library({ onChange: render, onFinished: playSample, onFailure: showFailure });
const choices = new Choices(action(onChoice));
const speakers = new SpeakersView();
const text = new TranscriptView((seconds) => player.playFrom(seconds));
const player = new Player((segments) => text.follow(segments));
const downloads = new Downloads();
const files = new Views(find("#files"), fileRow);
const advice = new Views(find("#advice"), adviceFor);
let lastShown = null;
/** The reading that the last step through a menu began: `{ visit, transcript }`. */
let lastStep = null;

/** The reading whose progress is shown. */
const underWay = () => library.shown?.busy ? library.shown : library.reading;

/** However slowly a keyboard steps through a menu, only its last step leaves a reading. */
function onChoice(visit) {
  const [before, known] = [library.shown, [...library.transcripts]];
  if (!before?.file) return;
  library.readAgain(before, choices.options);
  if (library.shown === before) return;
  if (visit && visit === lastStep?.visit && before === lastStep.transcript && !before.corrected) {
    library.close(before);
  }
  lastStep = known.includes(library.shown) ? null : { visit, transcript: library.shown };
}

const again = (transcript, label, changes = {}) =>
  button(label, () => library.readAgain(transcript, { ...transcript.options, ...changes }));

/** Buttons that take back the choices which may have spoilt a reading. */
function undoings(transcript) {
  const { lipsOnly, cropped } = transcript.options;
  const silent = transcript.media && !transcript.media.audio_codec;
  return [
    lipsOnly && !silent && again(transcript, "Read it with the sound", { lipsOnly: false }),
    cropped && again(transcript, "Read it as a whole face", { cropped: false }),
  ];
}

/** Its file's name, with as much more as tells it from the others. */
function titleOf(transcript) {
  const twins = library.transcripts.filter(({ title }) => title === transcript.title);
  if (twins.length < 2) return transcript.title;
  const how = describe(transcript.options);
  const place = twins.filter(({ options }) => describe(options) === how).indexOf(transcript);
  return `${transcript.title}, ${how}${place ? `, no. ${place + 1}` : ""}`;
}

function fileRow(transcript) {
  const open = button("", () => library.show(transcript), { className: "quiet" });
  function update() {
    setText(open, titleOf(transcript) + (STATES[transcript.state] || (transcript.edited ? " (edited)" : "")));
    open.ariaCurrent = transcript === library.shown ? "true" : null;
  }
  return { node: element("li", {}, open), update };
}

/** The server's own advice for unsure speech names a request's fields, so the page says what can be done here. */
function adviceFor(transcript) {
  const { advice, advice_code: code, model, warnings } = transcript.outcome;
  const { domain, languages = [], lips_model: lips } = modelNamed(model) ?? {};
  const unsure = [
    `${model} is not sure of this speech.`,
    !languages.length && domain && sentence(`It reads ${domain}`),
    languages.length && !transcript.options.language && "Choosing its language, below the video, may help.",
    "You can correct or accept the guesses here.",
  ];
  const why = code === "unsure" ? unsure.filter(Boolean).join(" ") : advice && sentence(advice);
  const phrases = lips && element("a", { className: "button", href: "#phrases" }, "Record phrases");
  const notes = [why, ...warnings].filter(Boolean).map((note) => element("p", {}, note));
  const row = code &&
    element("div", { className: "row" }, ...undoings(transcript), code === "unsure" && phrases);
  return { node: element("div", { hidden: !notes.length }, ...notes, row), update() {} };
}

function render() {
  const { shown, transcripts } = library;
  if (shown !== lastShown) choices.show((lastShown = shown)?.options);
  files.show(transcripts.length > 1 ? transcripts : []);
  speakers.show(shown);
  text.show(shown);
  player.show(shown);
  downloads.show(shown);
  advice.show(shown?.outcome ? [shown] : []);
  const how = shown?.state === "stopped"
    ? "stopped before the end"
    : shown?.media && `${shown.busy ? "being read" : "read"} by ${shown.media.model}`;
  const title = shown && [shown.title, how].filter(Boolean).join(", ");
  setText(find("#video-status"), title ?? "The words will appear here, with their times.");
  find("#close").hidden = !shown || shown.busy;
  find("#read-again").hidden = !(shown?.state === "stopped" && shown.file);
  showProgress(underWay());
  keepCaptioned(shown);
}

function showProgress(transcript) {
  find("#reading").hidden = !transcript;
  if (!transcript) return;
  const { title, progress: { text, share } } = transcript;
  setText(find("#reading span"), transcript === library.shown ? text : `${title}. ${text}`);
  if (share === null) find("#reading progress").removeAttribute("value");
  else find("#reading progress").value = share;
}

function playSample(transcript) {
  if (transcript.isSample && !transcript.replaces && transcript === library.shown && !view.hidden) {
    player.playFrom(0);
  }
}

/** Failures add up, since several files may have been dropped at once. */
function showFailure(transcript, error) {
  const name = `${transcript.fileName}: `;
  let why = error.message.replace(name, "");
  let remedies = error.passing ? [again(transcript, "Try again")] : undoings(transcript);
  if (error.code === "no_face") {
    why = "no face was found. Does it show only a mouth?";
    remedies.unshift(again(transcript, "Read it as a mouth", { cropped: true }));
  } else if (error.code === "model_unavailable") {
    why = "the model that reads its sound could not be downloaded. Is the server online?";
    const lips = modelNamed(transcript.options.model)?.lips_model;
    remedies = [
      again(transcript, "Try again"),
      lips && again(transcript, "Read the lips instead", { lipsOnly: true }),
    ];
  } else if (error.code === "unsupported_value" && transcript.options.language) {
    remedies.unshift(again(transcript, "Detect the language", { language: "" }));
  }
  showError(
    { message: name + why },
    ...remedies.filter((each) => each && transcript.file),
    ...find("#alert").children,
  );
}

function addAll(chosen) {
  const { options } = choices;
  for (const file of chosen) library.add({ file, title: file.name, options });
  if (library.shown?.busy) find("#reading").scrollIntoView({ block: "nearest" });
}

function acceptDrops() {
  document.ondragover = document.ondragleave = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    view.classList.toggle("dragging", event.type === "dragover");
  };
  document.ondrop = action((event) => {
    view.classList.remove("dragging");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    if (view.hidden) location.hash = "video";
    addAll(event.dataTransfer.files);
  });
}

/** The second click of a double click would fall on the next transcript. */
const once = (work) => (event) => event.detail > 1 || work();

export function setUpVideo() {
  library.restore();
  acceptDrops();
  onFilesChosen(find("#choose"), find("#file"), addAll);
  find("#sample").onclick = action(once(async () => {
    const file = new File([await (await send("sample.mp4")).blob()], "sample.mp4", { type: "video/mp4" });
    library.add({ file, title: "The drawn sample", options: choices.options, isSample: true });
  }));
  find("#read-again").onclick = action(() => onChoice(null));
  find("#cancel-reading").onclick = once(() => {
    library.cancel(underWay());
    find("#choose").focus({ preventScroll: true });
  });
  find("#close").onclick = once(() => {
    if (library.shown.edited && !confirm("Close this transcript, and lose your corrections?")) return;
    library.close(library.shown);
    find("#choose").focus({ preventScroll: true });
  });
  return { enter: () => choices.show(library.shown?.options), leave: () => player.pause() };
}
