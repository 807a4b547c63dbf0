// The Live tab: captions from the camera, and what the model can read.

import { Camera } from "./camera.js";
import { certainty, element, find } from "./dom.js";
import { chosenModel, onModelChosen } from "./models.js";

const KEPT_CAPTIONS = 200;

const view = find("#live");
const caption = find(".caption", view);

function onCaption({ final, segment }) {
  caption.textContent = final && !segment.sure ? "" : segment.text;
  caption.classList.toggle("partial", !final);
  if (!final || !segment.text) return;
  const words = element("bdi", {}, segment.text);
  const className = segment.sure ? "text" : "text unsure";
  const text = element("span", { className }, words, element("small", {}, certainty(segment)));
  const list = find("#captions");
  find("#live-status").hidden = true;
  list.append(element("li", {}, element("time", {}, new Date().toLocaleTimeString()), text));
  if (list.children.length > KEPT_CAPTIONS) list.firstChild.remove();
  list.scrollTop = list.scrollHeight;
}

function showVocabulary() {
  const { id, lips_model: name, domain, sentences } = chosenModel();
  const slot = ({ choices, optional }) =>
    element("li", {}, ...choices.map((each) => element("bdi", {}, each)), optional && " (optional)");
  const order = sentences.some((slots) => slots.length > 1) ? " Say one from each line, in order." : "";
  find("#vocabulary").replaceChildren(
    element(
      "p",
      { className: "note" },
      name
        ? `From the lips, ${name} reads ${domain.replace(/\.$/, "") || "what it was trained on"}.${order}`
        : `${id} needs sound, and this tab reads only the lips. Choose another model.`,
    ),
    ...sentences.map((slots) => element("ol", { className: "slots" }, ...slots.map(slot))),
  );
}

export function setUpLive() {
  const query = () => chosenModel() ? { model: chosenModel().id } : {};
  const camera = new Camera(view, { query, onCaption, onState });
  function onState() {
    if (!["searching", "watching"].includes(camera.state)) caption.replaceChildren();
  }
  onModelChosen(({ detail }) => {
    showVocabulary();
    if (detail !== "listed") camera.restartStream();
  });
  return { leave: () => camera.stop() };
}
