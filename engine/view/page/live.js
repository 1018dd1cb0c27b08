// Keeping the page up to date while its runs grow.

const POLL_MS = 1500;
const REST_PER_UPDATE = 10; // times as long as an update took, so that watching a large run doesn't slow it

function replaceKeepingFolds(id, fresh) {
  const summaryOf = (details) => details.querySelector("summary").textContent;
  const open = [...byId(id).querySelectorAll("details[open]")].map(summaryOf);
  byId(id).replaceWith(fresh.getElementById(id));
  for (const details of byId(id).querySelectorAll("details")) details.open = open.includes(summaryOf(details));
}

async function update() {
  if ((await requestJson("/version")) === byId("footer").dataset.version) return;
  const fresh = new DOMParser().parseFromString(await (await request("/")).text(), "text/html");
  grid = JSON.parse(fresh.getElementById("grid").textContent);
  for (const id of ["masthead", "before-tasks", "after-tasks", "footer"]) replaceKeepingFolds(id, fresh);
  drawTasks();
  // A trial, a search and a list of several pages stay as the reader left them.
  const wanted = wantedByAddress();
  const plainList = !wanted.repeat && !wanted.text && byId("trials-list").childElementCount <= LIST_PAGE;
  if (byId("trials").open && plainList) await load(wanted);
}

async function poll() {
  const started = performance.now();
  try {
    if (!document.hidden) await update();
    byId("stale").hidden = true;
  } catch (error) {
    byId("stale").textContent = `Not up to date: ${reasonFor(error)}`;
    byId("stale").hidden = false;
  }
  setTimeout(poll, Math.max(POLL_MS, (performance.now() - started) * REST_PER_UPDATE));
}

setTimeout(poll, POLL_MS);
