// The parts of a trial, as both pages draw them.

const BADGES = { pass: ["good", "passed"], fail: ["bad", "failed"], error: ["warn", "error"] };
const LONG_TEXT = 20000;
const NO_FINDINGS = { pass: "Nothing wrong.", fail: "Its source recorded no findings.", error: "It was not graded." };

function statusBadge(status, silent) {
  const [tone, word] = BADGES[status];
  return element("span", { class: `badge ${tone}` }, silent ? `${word} silently` : word);
}

function faultLine([kind, place, text, field, cause], soughtField) {
  return element(
    "li",
    field && field === soughtField ? { class: "sought" } : {},
    element("span", { class: `kind ${kind}` }, kind),
    element("div", {}, place && element("code", {}, place), ` ${text} `, cause && element("small", {}, cause)),
  );
}

function claimBesideFindings(claim, faults, status) {
  const muted = (text) => element("p", { class: "muted" }, text);
  const said = claim ? element("blockquote", {}, claim) : muted("Nothing.");
  const found = faults.length ? list("ul", "faults", faults) : muted(NO_FINDINGS[status]);
  return element(
    "div",
    { class: "versus" },
    element("div", {}, element("h4", {}, "The agent said"), said),
    element("div", {}, element("h4", {}, "The checks found"), found),
  );
}

// A browser takes many seconds to lay out a few megabytes, so it does that only when asked.
function longText(text) {
  if (text.length <= LONG_TEXT) return element("span", {}, text);
  const more = element("button", { class: "plain" }, `Show all ${number(text.length)} characters`);
  const span = element("span", {}, `${text.slice(0, LONG_TEXT)}…\n`, more);
  more.addEventListener("click", () => span.replaceChildren(text));
  return span;
}

function transcript(lines, blamed) {
  const items = lines.map(([who, text, call, note]) =>
    element(
      "li",
      { class: `${who}${blamed.includes(call) ? " blamed" : ""}` },
      element("small", {}, ["call", "result", "error"].includes(who) && call ? `${who} ${call}` : who),
      longText(text),
      note && element("small", { class: "note" }, note),
    ),
  );
  return list("ol", "transcript", items);
}
