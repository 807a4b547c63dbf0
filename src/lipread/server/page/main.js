// The tabs and the choice of model.

import { request } from "./api.js";
import { action, find, showError } from "./dom.js";
import { setUpLive } from "./live.js";
import { setUpPhrases } from "./phrases.js";
import { setUpVideo } from "./video.js";

const views = { video: setUpVideo(() => open("video")), live: setUpLive(), phrases: setUpPhrases() };
const names = Object.keys(views);
let current = null;

async function open(name) {
  if (name === current) return;
  views[current]?.leave();
  current = name;
  history.replaceState(null, "", `#${name}`);
  for (const each of names) {
    find(`#${each}`).hidden = each !== name;
    Object.assign(find(`#${each}-tab`), { ariaSelected: each === name, tabIndex: each === name ? 0 : -1 });
  }
  find(".model").hidden = name === "phrases";
  await views[name].enter?.();
}

async function listModels() {
  const { data: models } = await request("v1/models");
  const menu = find("#model");
  menu.replaceChildren(...models.map(({ id }) => new Option(id)));
  const showDomain = () => {
    const { id, domain } = models[menu.selectedIndex];
    for (const note of document.querySelectorAll(".domain")) {
      note.textContent = domain && `What ${id} reads: ${domain}`;
    }
  };
  menu.addEventListener("change", showDomain);
  showDomain();
}

const openLinked = () =>
  open(names.find((name) => location.hash === `#${name}`) ?? names[0]).catch(showError);

for (const name of names) find(`#${name}-tab`).onclick = action(() => open(name));
find(".tabs").onkeydown = ({ key }) => {
  const at = names.indexOf(current);
  const next = { ArrowLeft: at - 1, ArrowRight: (at + 1) % names.length, Home: 0, End: -1 }[key];
  if (next === undefined) return;
  const tab = find(`#${names.at(next)}-tab`);
  tab.click();
  tab.focus();
};
window.onhashchange = openLinked;
await listModels().catch(showError);
openLinked();
