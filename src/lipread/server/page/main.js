// The tabs. The address's fragment says which is open.

import { setUpBoard } from "./board.js";
import { find, showError } from "./dom.js";
import { setUpLive } from "./live.js";
import { loadModels } from "./models.js";
import { setUpVideo } from "./video.js";

const views = { video: setUpVideo(), live: setUpLive(), phrases: setUpBoard() };
const names = Object.keys(views);
let current = null;

function openLinked() {
  const name = names.find((each) => location.hash === `#${each}`) ?? names[0];
  if (name === current) return;
  views[current]?.leave();
  current = name;
  for (const each of names) {
    find(`#${each}`).hidden = each !== name;
    Object.assign(find(`#${each}-tab`), { ariaSelected: each === name, tabIndex: each === name ? 0 : -1 });
  }
  find(".model").hidden = name === "phrases";
  views[name].enter?.();
}

function open(name) {
  showError(null);
  history.replaceState(null, "", `#${name}`);
  openLinked();
  find(`#${name}-tab`).focus();
}

for (const name of names) find(`#${name}-tab`).onclick = () => open(name);
find(".tabs").onkeydown = ({ key }) => {
  const at = names.indexOf(current);
  const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % names.length, Home: 0, End: -1 }[key];
  if (next !== undefined) open(names.at(next));
};
addEventListener("hashchange", openLinked);
openLinked();
loadModels();
