// One trial, whole, and beside the nearest pass if it failed.

const folded = (title, ...content) => element("details", {}, element("summary", {}, title), ...content);
const block = (text) => element("pre", {}, text);

function repeatLinks(trial) {
  const links = Object.entries(trial.statuses).map(([repeat, status]) => {
    const link = { class: `badge ${BADGES[status][0]}`, href: trialAddress(trial.model, trial.task, repeat), title: status };
    return element("a", { ...link, "aria-current": String(Number(repeat) === trial.repeat) }, repeat);
  });
  return list("nav", "repeats", links);
}

function rubricLine({ text, met, reason }) {
  const verdict = element("span", { class: `badge ${met ? "good" : "bad"}` }, met ? "met" : "not met");
  return element("li", {}, verdict, element("div", {}, text, reason && element("small", {}, reason)));
}

function verdictCard(trial) {
  const titled = (title, items) => items.length && element("div", {}, element("h4", {}, title), list("ul", "faults", items));
  return element(
    "article",
    {},
    element("h3", {}, statusBadge(trial.status, trial.silent), element("small", {}, trial.facts.join(" · "))),
    trial.error && block(trial.error),
    claimBesideFindings(trial.claim, trial.faults.map((fault) => faultLine(fault)), trial.status),
    titled("The judge's reasons", trial.rubrics.map(rubricLine)),
    titled("Noted, without failing the trial", trial.notes.map((note) => faultLine(note))),
  );
}

function comparison(trial) {
  const { model, repeat, pairs } = trial.nearest;
  const first = pairs.find((pair) => pair.difference);
  const cause = pairs.find((pair) => pair.cause);
  const lead = (pair) => (pair === first ? "The first difference. " : pair === cause ? "The likeliest cause. " : "");
  const pass = () => element("a", { href: trialAddress(model, trial.task, repeat) }, `${model} #${repeat}`);
  const heads = () => [element("h4", {}, "This failure"), element("h4", {}, "The pass: ", pass())];
  const rows = pairs.map((pair) =>
    element(
      "div",
      { class: `pair${pair.difference ? " differs" : ""}${pair === first ? " first" : ""}${pair.cause ? " cause" : ""}` },
      pair.difference && element("p", {}, element("b", {}, lead(pair)), pair.difference),
      ...([pairs[0], first, cause].includes(pair) ? heads() : []),
      transcript(pair.failure, trial.blamed),
      transcript(pair.passing, []),
    ),
  );
  const title = cause ? `Beside the nearest pass. ${cause.difference}` : "Beside the nearest pass, which has the same calls and words.";
  const details = folded(title, list("div", "pairs", rows));
  details.id = "comparison";
  details.addEventListener("toggle", () => details.open && details.querySelector(".first")?.scrollIntoView({ block: "center" }));
  return details;
}

function conversation(trial) {
  const tools = trial.tools.map(([name, description]) => element("li", {}, element("code", {}, name), description));
  return element(
    "article",
    { id: "conversation" },
    trial.system.length && folded("System prompt", ...trial.system.map(block)),
    tools.length && folded(plural(tools.length, "tool"), list("ul", "faults", tools)),
    trial.transcript.length ? transcript(trial.transcript, trial.blamed) : element("p", { class: "muted" }, "No transcript was recorded."),
  );
}

async function showTrial({ model, task, repeat }, signal) {
  const trial = await requestJson("/trial", { model, task, repeat }, signal);
  byId("filters").hidden = byId("more-trials").hidden = true;
  byId("trials-title").replaceChildren(...breakable(task));
  byId("trials-count").replaceChildren(
    `${model} #${repeat} · `,
    element("a", { href: addressOf({ model, task }) }, "All its repeats"),
    " · ",
    element("a", { href: addressOf({ task }) }, "All models"),
  );
  const parts = [repeatLinks(trial), verdictCard(trial), trial.nearest && element("article", {}, comparison(trial)), conversation(trial)];
  const command = element("p", { class: "muted small" }, "In a terminal: ", element("code", {}, trial.command));
  byId("trials-list").replaceChildren(...parts.filter(Boolean), command);
}
