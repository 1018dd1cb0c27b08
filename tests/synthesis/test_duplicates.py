import pytest

from engine import Task, Update
from engine.suites.folder import load_folder
from engine.suites.protocol import Case
from engine.synthesis.duplicates import DuplicateFinder
from tests.project import SHOP

REQUEST = "Hello, my order {} has not come yet, and it has now been {} days since you said that it would be with me."


@pytest.fixture(scope="module")
def case():
    known = load_folder(SHOP).cases[0]

    def make(order="O-7", days=15, status="hold", request=REQUEST):
        rows = {"orders": [{"id": order, "customer": "cy@example.com", "paid_cents": 900}]}
        expect = [Update("tickets", {"order_id": order}, {"status": status})]
        task = Task(name="t", request=request.format(order, days), rows=rows, expect=expect)
        return Case("first", "family", task, known.backend, known.suite)

    return make


@pytest.mark.parametrize(
    ("change", "twin"),
    [
        ({"order": "O-8123"}, "first"),
        ({"order": 8123}, "first"),
        ({"request": REQUEST.upper().replace(",", " -")}, "first"),
        ({"days": 16}, "first"),
        ({"days": 14, "status": "open"}, None),
        ({"request": "Where on earth is {}? {} days of waiting!"}, None),
    ],
)
def test_a_task_differs_by_its_outcome_or_by_much_of_its_content_and_never_by_ids(case, change, twin):
    assert DuplicateFinder([case()]).admit(case(**change)) == twin
