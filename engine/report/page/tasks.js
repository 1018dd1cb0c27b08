// The task map. It draws a page of rows at a time, so that a large run opens at once.

const TASK_PAGE = 20;
const MORE_TASKS = 200;
let tasksShown = TASK_PAGE;

function passRate(task) {
  const rates = task.cells.filter((cell) => cell && sum(cell)).map((cell) => cell[0] / sum(cell));
  return rates.length ? sum(rates) / rates.length : Infinity;
}

const hardestFirst = grid.tasks
  .map((task) => ({ ...task, rate: passRate(task), words: [task.id, task.domain, ...task.tags].join(" ").toLowerCase() }))
  .sort((one, other) => one.rate - other.rate);

function taskCell(task, model, outcomes) {
  if (!outcomes || !sum(outcomes)) return element("td", {}, "-");
  const [passed, failed, errors] = outcomes;
  // The darkest shade is kept for a task that passed every repeat.
  const heat = passed === model.repeats ? 8 : Math.round((passed / sum(outcomes)) * 5);
  const title = `${model.name}: ${passed} passed, ${failed} failed, ${errors} errored, of ${model.repeats}`;
  const drill = { "data-drill": "", "data-model": model.name, "data-task": task.id, title };
  const text = model.estimated ? `${passed}/${sum(outcomes)}` : String(passed);
  return element("td", { class: `heat-${heat}${errors ? " errored" : ""}` }, element("button", drill, text));
}

function taskRow(task) {
  const drill = element("button", { "data-drill": "", "data-task": task.id }, ...breakable(task.id));
  const name = element("th", { scope: "row" }, drill);
  return element("tr", {}, name, ...grid.models.map((model, index) => taskCell(task, model, task.cells[index])));
}

function drawTasks() {
  const wanted = byId("task-filter").value.trim().toLowerCase();
  const tasks = hardestFirst.filter((task) => task.words.includes(wanted));
  const names = grid.models.map((model) => element("th", {}, element("span", {}, model.name)));
  byId("task-map").replaceChildren(
    element("thead", {}, element("tr", {}, element("th", {}, plural(tasks.length, "task")), ...names)),
    element("tbody", {}, ...tasks.slice(0, tasksShown).map(taskRow)),
  );
  byId("more-tasks").hidden = tasks.length <= tasksShown;
  byId("more-tasks").textContent = `Show ${Math.min(MORE_TASKS, tasks.length - tasksShown)} more`;
}

byId("task-filter").addEventListener("input", () => {
  tasksShown = TASK_PAGE;
  drawTasks();
});
byId("more-tasks").addEventListener("click", () => {
  tasksShown += MORE_TASKS;
  drawTasks();
});
drawTasks();
