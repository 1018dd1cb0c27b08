// The task map. It draws only the hardest tasks at first, so that a large run opens at once.

const TASK_PAGE = 20;
const FEW_MODELS = 4; // whose names fit across the map
let tasksShown = TASK_PAGE;

function passRate(task) {
  const rates = task.cells.filter((cell) => cell && sum(cell)).map((cell) => cell[0] / sum(cell));
  return rates.length ? sum(rates) / rates.length : Infinity;
}

function hardestFirst(wanted) {
  return grid.tasks
    .filter((task) => [task.id, task.domain, ...task.tags].join(" ").toLowerCase().includes(wanted))
    .map((task) => ({ ...task, rate: passRate(task) }))
    .sort((one, other) => one.rate - other.rate);
}

function taskCell(task, model, outcomes) {
  if (!outcomes || !sum(outcomes)) return element("td", {}, "-");
  const [passed, failed, errors] = outcomes;
  // The darkest shade is kept for a task that passed every repeat.
  const heat = passed === model.repeats ? 8 : Math.round((passed / sum(outcomes)) * 5);
  const title = `${model.name}: ${passed} passed, ${failed} failed, ${errors} errored, of ${model.repeats}`;
  const drill = { "data-drill": "", "data-model": model.name, "data-task": task.id, title };
  const text = model.estimated || grid.models.length <= FEW_MODELS ? `${passed}/${sum(outcomes)}` : String(passed);
  return element("td", { class: `heat-${heat}${errors ? " errored" : ""}` }, element("button", drill, text));
}

function taskRow(task) {
  const drill = element("button", { "data-drill": "", "data-task": task.id }, ...breakable(task.id));
  const name = element("th", { scope: "row" }, drill);
  return element("tr", {}, name, ...grid.models.map((model, index) => taskCell(task, model, task.cells[index])));
}

function drawTasks() {
  const tasks = hardestFirst(byId("task-filter").value.trim().toLowerCase());
  const names = grid.models.map((model) => element("th", {}, element("span", {}, model.name)));
  byId("task-map").classList.toggle("few", grid.models.length <= FEW_MODELS);
  byId("task-map").replaceChildren(
    element("thead", {}, element("tr", {}, element("th", {}, plural(tasks.length, "task")), ...names)),
    list("tbody", "", tasks.slice(0, tasksShown).map(taskRow)),
  );
  byId("more-tasks").hidden = tasks.length <= tasksShown;
  byId("more-tasks").textContent = `Show all ${number(tasks.length)}`;
}

byId("task-filter").addEventListener("input", () => {
  tasksShown = TASK_PAGE;
  drawTasks();
});
byId("more-tasks").addEventListener("click", () => {
  tasksShown = Infinity;
  drawTasks();
});
drawTasks();
