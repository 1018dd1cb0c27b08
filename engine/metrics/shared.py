"""The models of an unfinished run, compared on the tasks that they have all reached."""

from collections.abc import Mapping, Sequence

from engine.metrics.figures import ModelReport, SharedScore, SharedTasks, TaskFacts
from engine.metrics.intervals import mean_interval, unless_zero_width
from engine.metrics.paired import difference, is_finished, pass_rates


def shared_tasks(models: Sequence[ModelReport], tasks: Mapping[str, TaskFacts]) -> SharedTasks | None:
    """None if every model has finished, or no two have a task in common.

    A model with no graded trial is left out, or the few tasks on which it met errors would rank all the others.
    """
    models = [model for model in models if model.graded]
    if all(is_finished(model, task) for model in models for task in model.per_task):
        return None
    rates = {model.name: own for model in models if (own := pass_rates(model))}
    shared = [task for task in tasks if all(task in own for own in rates.values())]
    if len(rates) < 2 or not shared:
        return None
    families = [tasks[task].family or task for task in shared]
    scores = {name: [own[task] for task in shared] for name, own in rates.items()}
    leader, *others = sorted(scores, key=lambda name: (-sum(scores[name]), name))
    return SharedTasks(
        tasks=len(shared),
        families=len(set(families)),
        domains=len({tasks[task].domain for task in shared}),
        models=[
            SharedScore(
                name=name,
                pass_at_1=float(sum(scores[name]) / len(shared)),
                interval=unless_zero_width(mean_interval(families, scores[name])),
                against_leader=None if name == leader else difference(families, scores[leader], scores[name]),
            )
            for name in (leader, *others)
        ],
    )
