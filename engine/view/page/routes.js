// The address says what is open, so that it can be shared, and the browser's Back button works.

const TYPING_MS = 250;
let loading = new AbortController();
let typing;

function wantedByAddress() {
  const known = [...FORM_FILTERS, ...OTHER_FILTERS, "repeat"];
  return Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([key, value]) => known.includes(key) && value));
}

function showProblem(error) {
  if (error.name === "AbortError") return;
  byId("more-trials").hidden = true;
  byId("trials-count").textContent = "";
  byId("trials-list").replaceChildren(element("p", { class: "worse" }, reasonFor(error)));
}

function load(wanted) {
  loading.abort();
  loading = new AbortController();
  return ("repeat" in wanted ? showTrial : showList)(wanted, loading.signal).catch(showProblem);
}

async function followAddress() {
  clearTimeout(typing);
  if (!location.hash.includes("=")) {
    loading.abort();
    byId("trials").close();
    return;
  }
  const wanted = wantedByAddress();
  drawFilters(wanted);
  if (!byId("trials").open) {
    byId("trials-list").replaceChildren();
    byId("trials-title").textContent = byId("trials-count").textContent = "";
    byId("trials").showModal();
  }
  byId("trials").scrollTop = 0;
  await load(wanted);
}

function applyFilters() {
  const all = { ...wantedByAddress(), ...Object.fromEntries(new FormData(byId("filters"))) };
  const { repeat, ...wanted } = Object.fromEntries(Object.entries(all).filter(([, value]) => value));
  history.replaceState(null, "", addressOf(wanted));
  drawOtherFilters(wanted);
  load(wanted);
}

document.addEventListener("click", ({ target }) => {
  const drill = target.closest("[data-drill]");
  if (drill) location.hash = addressOf(Object.fromEntries(Object.entries(drill.dataset).filter(([key]) => key !== "drill")));
});
byId("filters").addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, target.tagName === "INPUT" ? TYPING_MS : 0);
});
byId("close-trials").addEventListener("click", () => byId("trials").close());
byId("trials").addEventListener("close", () => {
  if (byId("trials").open || !location.hash.includes("=")) return;
  clearTimeout(typing);
  loading.abort();
  history.pushState(null, "", location.pathname);
});
addEventListener("hashchange", followAddress);
followAddress();
