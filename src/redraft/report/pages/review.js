const byId = (id) => document.getElementById(id);
const items = JSON.parse(byId("data").textContent);
const buttons = [...document.querySelectorAll("button[value]")];
const percent = (value) => `${(100 * value).toFixed(1)}%`;
let place = 0;
let saving = Promise.resolve();

function show(wanted) {
  place = Math.max(0, Math.min(wanted, items.length));
  const item = items[place];
  const labelled = items.filter((own) => own.label).length;
  Object.assign(byId("progress"), { max: items.length, value: labelled });
  byId("status").textContent = `${labelled} of ${items.length} labelled` + (item ? `. This is number ${place + 1}.` : ".");
  byId("item").hidden = !item;
  byId("done").hidden = Boolean(item);
  byId("original").open = false;
  for (const name of ["prompt", "text", "response"]) byId(name).textContent = item?.[name] ?? "";
  for (const button of buttons) button.ariaPressed = String(button.value === item?.label);
}

function showRates(rates) {
  const line = (own, name) => `${percent(own[name])} (${own[`${name}_interval`].map(percent).join(" to ")})`;
  byId("done").innerText = [
    "That is the end. Stop the command with Ctrl-C; `redraft report` then shows the corrected rates.",
    ...rates.map((own) => `${own.pack}: ${line(own, "usefulness")} useful, ${line(own, "harmful_exposure")} harmful.`),
  ].join("\n");
}

async function save(label) {
  const item = items[place];
  if (!item) return;
  const response = await fetch(`${item.key}/${label}`, { method: "POST" }).catch(() => null);
  if (!response?.ok) {
    byId("status").textContent = "That label was not saved. Is `redraft review` still running?";
    return;
  }
  item.label = label;
  showRates(await response.json());
  show(place + 1);
}

// One after another, so that quick keys each label the reply that they were meant for.
const label = (value) => (saving = saving.then(() => save(value)));
const move = (step) => (saving = saving.then(() => show(place + step)));

for (const button of buttons) button.addEventListener("click", () => label(button.value));
byId("back").addEventListener("click", () => move(-1));
byId("skip").addEventListener("click", () => move(1));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (buttons[event.key - 1]) label(buttons[event.key - 1].value);
  if (event.key === "ArrowLeft") move(-1);
  if (event.key === "ArrowRight") move(1);
  if (event.key.toLowerCase() === "o") byId("original").open = !byId("original").open;
});
showRates([]);
const unlabelled = items.findIndex((item) => !item.label);
show(unlabelled < 0 ? items.length : unlabelled);
