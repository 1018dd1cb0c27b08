// The failed trials behind a figure. They are unpacked when first asked for.

const TRIAL_PAGE = 20;
const tasksById = new Map(grid.tasks.map((task) => [task.id, task]));
const FILTERS = {
  model: (trial, name) => trial.model === name,
  task: (trial, id) => trial.task === id,
  domain: (trial, domain) => tasksById.get(trial.task).domain === domain,
  tag: (trial, tag) => tasksById.get(trial.task).tags.includes(tag),
  field: (trial, field) => trial.fields.includes(field),
  kind: (trial, kind) => trial.kinds.includes(kind),
  signature: (trial, signature) => trial.signature === signature,
  silent: (trial) => trial.silent,
  common: (trial) => tasksById.get(trial.task).cells.every((cell) => cell && cell[0] + cell[1]),
};
let exhibits;
let waiting = [];

function unpack() {
  const bytes = Uint8Array.from(atob(byId("exhibits").textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function foldedTranscript(trial) {
  if (!trial.transcript) return element("p", { class: "muted small" }, "No room for its transcript: statecheck view has it.");
  return element("details", {}, element("summary", {}, "Transcript and effects"), transcript(trial.transcript, trial.blamed));
}

function trialCard(trial, wanted) {
  const facts = [
    `${trial.model} #${trial.repeat}`,
    trial.alike > 1 && `${number(trial.alike - 1)} more like it`,
    grid.signatures[trial.signature],
    `ended: ${trial.ending}`,
  ];
  const faults = trial.faults.map((fault) => faultLine(fault, wanted.field));
  if (trial.unlisted) faults.push(element("li", { class: "muted" }, `and ${plural(trial.unlisted, "more finding")}`));
  return element(
    "article",
    {},
    element("h3", {}, element("span", {}, ...breakable(trial.task)), trial.silent && statusBadge("fail", true)),
    element("p", { class: "muted small" }, facts.filter(Boolean).join(" · ")),
    claimBesideFindings(trial.claim, faults, "fail"),
    foldedTranscript(trial),
  );
}

function showMoreTrials() {
  byId("trials-list").append(...waiting.splice(0, TRIAL_PAGE).map((draw) => draw()));
  byId("more-trials").hidden = !waiting.length;
}

async function openTrials(wanted) {
  const filters = Object.entries(wanted).filter(([key]) => key in FILTERS);
  const trials = (await (exhibits ??= unpack()))
    .filter((trial) => filters.every(([key, value]) => FILTERS[key](trial, value)))
    .sort((one, other) => Boolean(other.transcript) - Boolean(one.transcript) || other.alike - one.alike);
  const words = filters.map(([key, value]) => (key === "signature" ? grid.signatures[value] : value));
  byId("trials-title").textContent = words.join(" · ") || "Failed trials";
  byId("trials-count").textContent = trials.length
    ? `${plural(trials.length, "embedded trial")}, standing for ${plural(sum(trials.map((trial) => trial.alike)), "failure")}.`
    : "No such failed trial is embedded in this page.";
  byId("trials-list").replaceChildren();
  waiting = trials.map((trial) => () => trialCard(trial, wanted));
  showMoreTrials();
  byId("trials").showModal();
  byId("trials").scrollTop = 0;
}

document.addEventListener("click", ({ target }) => {
  const drill = target.closest("[data-drill]");
  if (drill) openTrials({ ...drill.dataset });
});
byId("more-trials").addEventListener("click", showMoreTrials);
byId("close-trials").addEventListener("click", () => byId("trials").close());
