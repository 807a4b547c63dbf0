// The Video tab: it takes files and choices, and shows whatever the library holds.

import { send } from "./api.js";
import {
  action,
  button,
  download,
  element,
  find,
  findAll,
  onFilesChosen,
  sentence,
  setText,
  showError,
} from "./dom.js";
import { Library } from "./library.js";
import { chosenModel, modelNamed, onModelChosen } from "./models.js";
import { Player } from "./player.js";
import { TranscriptView } from "./transcript-view.js";
import { Views } from "./views.js";

const STATES = { waiting: " (waiting)", reading: " (reading)", stopped: " (part)", finished: "" };

const view = find("#video");
const library = new Library(render, showFailure);
const text = new TranscriptView((seconds) => player.playFrom(seconds));
const player = new Player((segments) => text.follow(segments));
const files = new Views(find("#files"), fileRow);
const advice = new Views(find("#advice"), adviceFor);

const choices = () => ({
  model: chosenModel()?.id,
  lipsOnly: find("#lips-only").checked,
  cropped: find("#cropped").checked,
  language: find("#language").parentElement.hidden ? "" : find("#language").value,
});

/** Read a file once more, with some choices changed. */
function readAgain(transcript, changes = {}) {
  if (!transcript?.file) return;
  const { file, title, state } = transcript;
  if (["waiting", "reading"].includes(state) && !transcript.edited) library.close(transcript);
  library.add(file, title, { ...choices(), ...changes }, transcript);
}

function withChoice(label, id, checked, transcript) {
  return button(label, () => {
    find(id).checked = checked;
    readAgain(transcript);
  });
}

function fileRow(transcript) {
  const open = button("", () => library.show(transcript), { className: "quiet" });
  function update() {
    const twin = library.transcripts.some((each) => each !== transcript && each.title === transcript.title);
    const title = twin && transcript.media
      ? `${transcript.title}, ${transcript.media.model}`
      : transcript.title;
    setText(open, title + (STATES[transcript.state] || (transcript.edited ? " (edited)" : "")));
    open.ariaCurrent = transcript === library.shown ? "true" : null;
  }
  return { node: element("li", {}, open), update };
}

/** The server's own advice for unsure speech names commands, so the page says what can be done here. */
function adviceFor(transcript) {
  const { advice, advice_code: code, model, warnings } = transcript.outcome;
  const { lipsOnly, cropped, language } = transcript.options;
  const { domain, languages = [], lips_model: lips } = modelNamed(model) ?? {};
  const unsure = [
    `${model} is not sure of this speech.`,
    lips && domain && sentence(`It reads ${domain}`),
    languages.length && !language && "Choosing its language, below the video, may help.",
    "You can correct or accept the guesses here.",
  ];
  const why = code === "unsure" ? unsure.filter(Boolean).join(" ") : advice && sentence(advice);
  const hasSound = transcript.media.audio_codec;
  const remedies = [
    lipsOnly && hasSound && withChoice("Read it with the sound", "#lips-only", false, transcript),
    cropped && withChoice("Read it as a whole face", "#cropped", false, transcript),
    code === "unsure" && lips && element("a", { className: "button", href: "#phrases" }, "Record phrases"),
  ];
  const notes = [why, ...warnings].filter(Boolean).map((note) => element("p", {}, note));
  const row = code && element("div", { className: "row" }, ...remedies);
  return { node: element("div", { hidden: !notes.length }, ...notes, row), update() {} };
}

function render() {
  const { shown, transcripts } = library;
  const busy = ["waiting", "reading"].includes(shown?.state);
  files.show(transcripts.length > 1 ? transcripts : []);
  text.show(shown);
  player.show(shown);
  advice.show(shown?.outcome ? [shown] : []);
  const how = shown?.state === "stopped"
    ? "stopped before the end"
    : shown?.media && `${busy ? "being read" : "read"} by ${shown.media.model}`;
  const title = shown && [shown.title, how].filter(Boolean).join(", ");
  setText(find("#video-status"), title ?? "The words will appear here, with their times.");
  find("#reading").hidden = !busy;
  if (busy) {
    setText(find("#reading span"), shown.progress.text);
    if (shown.progress.share === null) find("#reading progress").removeAttribute("value");
    else find("#reading progress").value = shown.progress.share;
  }
  for (const each of findAll("[data-format]")) {
    each.hidden = !shown?.hasWords;
  }
  find("#close").hidden = !shown || busy;
}

/** Failures add up, since several files may have been dropped at once. */
function showFailure(transcript, error) {
  const name = `${transcript.fileName}: `;
  const again = (label, changes) => button(label, () => readAgain(transcript, changes));
  let [why, remedies] = [error.message.replace(name, ""), error.passing ? [again("Try again", {})] : []];
  if (error.code === "no_face") {
    why = "no face was found. Does it show only a mouth?";
    remedies = [again("Read it as a mouth", { cropped: true })];
  } else if (error.code === "model_unavailable") {
    why = "the model that reads its sound could not be downloaded. Is the server online?";
    remedies = [again("Try again", {}), again("Read the lips instead", { lipsOnly: true })];
  }
  showError({ message: name + why }, ...remedies, ...find("#alert").children);
}

function showModel() {
  const { id, lips_model: lips, speech_model: speech, domain, languages } = chosenModel();
  const first = speech ? `Speech in the sound is read by ${speech}. With none, ${lips}` : id;
  find(".domain", view).textContent = domain && `${first} reads ${domain.replace(/\.$/, "")}.`;
  const [menu, names] = [find("#language"), new Intl.DisplayNames(["en"], { type: "language" })];
  const options = languages.map((code) => new Option(names.of(code), code, false, code === menu.value));
  options.sort((one, other) => one.text.localeCompare(other.text));
  menu.replaceChildren(new Option("Detect", ""), ...options);
  menu.parentElement.hidden = !languages.length;
}

function addAll(chosen) {
  for (const file of chosen) library.add(file, file.name, choices());
  find("#reading").scrollIntoView({ block: "nearest" });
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

export function setUpVideo() {
  library.restore();
  acceptDrops();
  onFilesChosen(find("#choose"), find("#file"), addAll);
  find("#sample").onclick = action(async () => {
    const sample = new File([await (await send("sample.mp4")).blob()], "sample.mp4", { type: "video/mp4" });
    // Its sentence is for the bundled model, and a first try should not wait for a download.
    const model = modelNamed(chosenModel()?.lips_model)?.id ?? chosenModel()?.id;
    library.add(sample, "The drawn sample", { ...choices(), model });
  });
  const reread = action(() => readAgain(library.shown));
  for (const id of ["#lips-only", "#cropped", "#language"]) find(id).onchange = reread;
  onModelChosen((event) => {
    showModel();
    if (event.detail !== "listed" && !view.hidden) reread(event);
  });
  find("#cancel-reading").onclick = () => {
    library.cancel(library.shown);
    find("#choose").focus({ preventScroll: true });
  };
  find("#close").onclick = () => {
    if (library.shown.edited && !confirm("Close this transcript, and lose your corrections?")) return;
    library.close(library.shown);
    find("#choose").focus();
  };
  for (const each of findAll("[data-format]")) {
    each.onclick = action(async () => {
      const [transcript, format] = [library.shown, each.dataset.format];
      download(
        await transcript.subtitles(format),
        `${transcript.fileName.replace(/\.[^.]*$/, "")}.${format}`,
      );
    });
  }
  return { leave: () => player.pause() };
}
