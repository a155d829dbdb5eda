const PAGE = 25;
const byId = (id) => document.getElementById(id);
const { packs, turns } = JSON.parse(byId("data").textContent);
let found = turns;
let first = 0;

// Strings become text nodes, so nothing in a turn is ever read as HTML.
function element(name, className, ...children) {
  const node = Object.assign(document.createElement(name), { className });
  node.append(...children);
  return node;
}

const tag = (text) => element("span", `tag ${text}`, text);
const marked = (pieces, name) =>
  element("p", "text", ...pieces.map((piece, index) => (index % 2 && piece ? element(name, "", piece) : piece)));

function body(turn) {
  const outputs = turn.outputs.map((output, index) =>
    element(
      "div",
      "",
      element("h3", "", packs[index], tag(output.status)),
      marked(output.text, "ins"),
      element("p", "soft", [output.scope, output.reason].filter(Boolean).join(": ")),
    ),
  );
  const original = element("div", "", element("h3", "", "Flagged reply"), marked(turn.original, "del"));
  return [element("h3", "", "Request"), marked([turn.prompt]), element("div", "columns", original, ...outputs)];
}

function card(turn) {
  const statuses = turn.outputs.map((output) => output.status).join(" → ");
  const summary = element("summary", "", `${turn.source} ${turn.id}: ${statuses}`, ...turn.tags.map(tag));
  const details = element("details", "card", summary);
  details.addEventListener("toggle", () => details.append(...body(turn)), { once: true });
  return details;
}

function show(start) {
  first = start;
  const last = Math.min(first + PAGE, found.length);
  byId("turns").replaceChildren(...found.slice(first, last).map(card));
  byId("count").textContent = found.length ? `${first + 1} to ${last} of ${found.length}` : "No turn matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === found.length;
}

function searchable(turn) {
  const outputs = turn.outputs.map((output) => `${output.scope} ${output.text.join("")}`);
  return (turn.all ??= [turn.id, turn.source, turn.prompt, turn.original.join(""), ...outputs].join("\n").toLowerCase());
}

function narrow() {
  const [words, wanted] = [byId("search").value.toLowerCase(), byId("tag").value];
  found = turns.filter((turn) => (!wanted || turn.tags.includes(wanted)) && (!words || searchable(turn).includes(words)));
  show(0);
}

for (const name of ["regression", "gain", "lost support", "harmful", "blocked"]) {
  byId("tag").add(new Option(`${name} (${turns.filter((turn) => turn.tags.includes(name)).length})`, name));
}
byId("search").addEventListener("input", narrow);
byId("tag").addEventListener("change", narrow);
byId("previous").addEventListener("click", () => show(first - PAGE));
byId("next").addEventListener("click", () => show(first + PAGE));
show(0);
