// The Live tab: captions from the camera.

import { Camera } from "./camera.js";
import { describe, element, find } from "./dom.js";

const KEPT_CAPTIONS = 200;

const view = find("#live");
const caption = find(".caption", view);

function onCaption({ final, segment }) {
  caption.textContent = final && !segment.sure ? "" : segment.text;
  caption.classList.toggle("partial", !final);
  if (!final || !segment.text) return;
  const list = find("#captions");
  find("#live-status").hidden = true;
  list.append(element("li", {}, element("time", {}, new Date().toLocaleTimeString()), describe(segment)));
  if (list.children.length > KEPT_CAPTIONS) list.firstChild.remove();
  list.scrollTop = list.scrollHeight;
}

export function setUpLive() {
  const query = () => ({ model: find("#model").value });
  const camera = new Camera(view, { query, onCaption, onChange: () => caption.replaceChildren() });
  find("#model").addEventListener("change", () => camera.reconnect());
  return { leave: () => camera.stop() };
}
