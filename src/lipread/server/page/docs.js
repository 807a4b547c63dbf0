// The API reference, drawn from the server's OpenAPI description.

import { element, find } from "./dom.js";

function row([name, { description, enum: choices, default: usual }]) {
  const notes = [
    description,
    choices && `One of ${choices.join(", ")}.`,
    usual?.length && `Default: ${usual}.`,
  ];
  return element(
    "tr",
    {},
    element("th", { scope: "row" }, name),
    element("td", {}, notes.filter(Boolean).join(" ")),
  );
}

const { paths } = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, parameters = [], requestBody }] of Object.entries(methods)) {
    const fields = Object.entries(requestBody?.content["multipart/form-data"].schema.properties ?? {});
    const rows = [...parameters.map((each) => [each.name, each]), ...fields].map(row);
    const title = element("h2", {}, `${method.toUpperCase()} ${path}`);
    const table = rows.length ? element("table", {}, ...rows) : "";
    find("#live").before(
      element("section", { className: "card" }, title, element("p", {}, description), table),
    );
  }
}
