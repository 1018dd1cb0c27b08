"""A new kind of suite: a task for each line of a text file."""

from engine import Call, Task, Update
from engine.suites.folder import load_backend
from engine.suites.protocol import Case, Limits, Suite


def load(settings, folder, where):
    listing, backend = folder / settings.options["statuses"], load_backend(folder / "backends/shop")
    suite = Suite(files=[listing, folder / "backends"], limits=Limits(steps=5), notes=["These tasks are from a list."])
    for status in listing.read_text().split():
        task = Task(
            name=status,
            request=f"Set ticket T-1 to {status}.",
            reference=[Call("update_ticket", {"ticket_id": "T-1", "status": status})],
            expect=[Update("tickets", {"id": "T-1"}, {"status": status})],
        )
        suite.cases.append(Case(f"listed/{status}", "listed", task, backend, suite))
    return suite
