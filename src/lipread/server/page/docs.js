// The API reference, drawn from the server's OpenAPI description.

import { element, find, findAll } from "./dom.js";

const { info, paths, components } = await (await fetch("openapi.json")).json();

/** A schema's type in a few words, with links to those that have names. */
function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return [element("a", { href: `#${name}` }, name)];
  if (schema.anyOf) return schema.anyOf.flatMap((each, at) => [at ? " or " : "", ...typeOf(each)]);
  if (schema.items) return ["list of ", ...typeOf(schema.items)];
  if (schema.properties) return [`{${Object.keys(schema.properties).join(", ")}}`];
  return [
    schema.enum?.join(" | ") ?? schema.const ?? (schema.format === "binary" ? "file" : schema.type ?? ""),
  ];
}

function table(fields, required = []) {
  const rows = fields.map(([name, schema]) => {
    const usual = String(schema.default ?? "") && `Default: ${schema.default}.`;
    const notes = [schema.description, usual].filter(Boolean).join(" ");
    const need = required.includes(name) && element("strong", {}, "Required. ");
    const cell = element("td", {}, element("code", {}, ...typeOf(schema)), " ", need, notes);
    return element("tr", {}, element("th", { scope: "row" }, name), cell);
  });
  return rows.length ? element("table", {}, ...rows) : "";
}

function answer([status, { content = {} }]) {
  const kinds = Object.entries(content).map(([type, { schema }]) =>
    type === "application/json" ? typeOf(schema) : [type]
  );
  return element("p", {}, `Answers ${status}: `, ...kinds.flatMap((kind, at) => [at ? ", " : "", ...kind]));
}

const card = (id, title, description, ...rest) =>
  element(
    "section",
    { className: "card", id },
    element("h2", {}, title),
    description && element("p", {}, description),
    ...rest,
  );

for (const example of findAll("pre")) {
  example.textContent = example.textContent.replace("SERVER/", new URL(".", location.href).href);
}
find("#live").before(
  card("limits", "Limits", info.description),
  card("token", "The token", components.securitySchemes.token.description),
);
for (const [path, methods] of Object.entries(paths)) {
  for (
    const [method, { operationId, description, parameters = [], requestBody, responses }] of Object.entries(
      methods,
    )
  ) {
    const [[type, { schema }] = ["", {}]] = Object.entries(requestBody?.content ?? {});
    const fields = [
      ...parameters.map(({ name, schema }) => [name, schema]),
      ...Object.entries(schema?.properties ?? {}),
    ];
    const required = [
      ...parameters.filter((each) => each.required).map(({ name }) => name),
      ...schema?.required ?? [],
    ];
    const body = type && element("p", {}, `The body is ${type}.`);
    const title = `${method.toUpperCase()} ${path}`;
    find("#live").before(
      card(
        operationId,
        title,
        description,
        body,
        table(fields, required),
        ...Object.entries(responses).map(answer),
      ),
    );
  }
}
for (const heading of findAll("section h2")) {
  const link = element("a", { href: `#${heading.parentElement.id}` }, heading.textContent);
  find("nav ul").append(element("li", {}, link));
}
for (const [name, { description, properties = {} }] of Object.entries(components.schemas)) {
  find("main").append(card(name, name, description, table(Object.entries(properties))));
}
// The browser looked for the fragment before its section was there.
document.getElementById(location.hash.slice(1))?.scrollIntoView();
