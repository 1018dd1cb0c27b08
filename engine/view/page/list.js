// The list of trials, and its filters.

const LIST_PAGE = 100;
const FORM_FILTERS = ["text", "task", "model", "status", "ending", "field"];
const OTHER_FILTERS = ["domain", "tag", "kind", "signature", "silent", "common"];

function drawFilters(wanted) {
  const fields = byId("filters").elements;
  const choices = {
    model: grid.models.map((model) => model.name).sort(),
    status: Object.keys(BADGES),
    ending: grid.endings,
    field: grid.fields,
  };
  for (const [name, values] of Object.entries(choices)) {
    const options = [...new Set([...values, wanted[name]])].filter(Boolean).map((value) => element("option", { value }, value));
    fields[name].replaceChildren(element("option", { value: "" }, `Any ${name === "field" ? "wrong value" : name}`), ...options);
  }
  for (const name of FORM_FILTERS) fields[name].value = wanted[name] ?? "";
  drawOtherFilters(wanted);
}

function drawOtherFilters(wanted) {
  byId("other-filters").replaceChildren(...OTHER_FILTERS.filter((name) => wanted[name]).map((name) => removableFilter(name, wanted)));
}

function removableFilter(name, wanted) {
  const { [name]: value, ...others } = wanted;
  const label = ["silent", "common"].includes(name) ? value : `${name}: ${name === "signature" ? grid.signatures[value] : value}`;
  return element("a", { class: "badge warn", href: addressOf(others), title: "Remove this filter" }, `${label} ×`);
}

function listedTrial(trial) {
  const unusual = !["done", "user_done"].includes(trial.ending);
  return element(
    "a",
    { class: "listed", href: trialAddress(trial.model, trial.task, trial.repeat) },
    statusBadge(trial.status, trial.silent),
    element("span", {}, element("b", {}, ...breakable(trial.task)), ` ${trial.model} #${trial.repeat}`, unusual && ` · ended: ${trial.ending}`),
    trial.summary && element("small", {}, trial.summary),
  );
}

function countText(wanted, shown, { total, left }) {
  if (!wanted.text?.trim()) return `${plural(total, "trial")}.${left ? ` The first ${number(shown)} are shown.` : ""}`;
  const searched = left ? `the first ${number(total - left)} of ` : "";
  const scope = shown || left ? "" : " System prompts and tool descriptions are not searched.";
  return `Found in ${number(shown)} of ${searched}${plural(total, "trial")}.${scope}`;
}

// A search answers with as much as it found in a moment, so one page may take many requests.
async function extendList(wanted, after, signal) {
  const rows = byId("trials-list");
  const enough = (after ? rows.childElementCount : 0) + LIST_PAGE;
  let listing;
  byId("more-trials").hidden = true;
  do {
    listing = await requestJson("/trials", { ...wanted, ...after }, signal);
    if (!after) rows.replaceChildren();
    rows.append(...listing.trials.map(listedTrial));
    byId("trials-count").textContent = countText(wanted, rows.childElementCount, listing);
    after = listing.next;
  } while (listing.left && rows.childElementCount < enough);
  byId("more-trials").hidden = !listing.left;
  byId("more-trials").onclick = () => extendList(wanted, after, signal).catch(showProblem);
}

async function showList(wanted, signal) {
  byId("trials-title").textContent = "Trials";
  byId("filters").hidden = false;
  await extendList(wanted, null, signal);
}
