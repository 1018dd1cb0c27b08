"""Rounds in which a model writes the tasks, through the fake provider."""

import json
import re
import signal
import subprocess
import sys

import pytest

from benchmarks.provider import Answer, Provider, idle, reference
from tests.project import OFFLINE, served, wait_for
from tests.synthesis.reading import funnel, journal, read_lines, suite_tasks


def refund(cents, thing, **changes):
    order = f"O-{cents}"
    refunded = {"order_id": order, "cents": cents, "reason": "damaged"}
    return {
        "request": f"The {thing} in {order} is cracked.",
        "rows": {"orders": [{"id": order, "customer": "di@example.com", "paid_cents": cents}]},
        "reference": [{"tool": "refund", "arguments": refunded}],
        "expect": [
            {"update": "orders", "where": {"id": order}, "values": {"refunded_cents": cents}},
            {"insert": "refunds", "values": refunded},
        ],
        "tags": ["refund"],
    } | changes


class Cast:
    """The tutor solves all but the riddles. The pupil solves what is easy, and the diagnostic task with no refund."""

    def __init__(self, project):
        self.project, self.folder, self.known, self.asked = project, project.folder / "new", project.listing(), []
        self.drafts = {}  # by the number of an original: its first attempt, and any repairs
        self.provider = Provider({"pupil": self.pupil, "tutor": self.tutor, "author": self.author})

    def pupil(self, request):
        return self.tutor(request) if re.search("easy|is late", request.opening) else idle(request)

    def tutor(self, request):
        return idle(request) if "riddle" in request.opening else reference(self.known)(request)

    def author(self, request):
        self.asked.append(request)
        kind, number = re.search(r"Write (task|variant) (\d+)", request.opening).groups()
        fresh = [refund(1000 + len(self.asked), f"{kind} lamp")]
        attempts = self.drafts.get(int(number), fresh) if kind == "task" else fresh
        task = attempts.pop(0) if len(attempts) > 1 else attempts[0]
        if isinstance(task, str):
            return Answer(task)
        if task["request"] not in [known["request"] for known in self.known]:
            self.known.append(task)
        return Answer(f"Here it is:\n```json\n{json.dumps(task)}\n```")

    def words(self, count, variants=0):
        models = "--target", "pupil", "--teacher", "tutor", "--writer", "author"
        sizes = "--count", count, "--variants", variants
        return [str(word) for word in ("synth", self.project.output, *models, *sizes, "--output", self.folder)]

    def synth(self, count, variants=0):
        return self.project.cli(*self.words(count, variants))

    def rejected(self):
        return {int(line["id"].rpartition("_")[2]): line for line in read_lines(self.folder / "rejected.jsonl")}


@pytest.fixture
def cast(project):
    cast = Cast(project)
    with cast.provider.in_thread():
        price = "price = { input = 1, output = 1 }"
        assert project.write(served(cast.provider, "pupil", "tutor", more=price) + OFFLINE).run() == 0
        with project.campaign.open("a") as file:
            file.write(f'[[models]]\nname = "author"\nendpoint = "local"\nmodel = "author"\n{price}\n')
        yield cast


def test_each_kind_of_bad_task_is_stopped_by_its_own_gate(cast):
    good = refund(700, "vase")
    wrong_sum = [{"tool": "refund", "arguments": {"order_id": "O-703", "cents": 5, "reason": "damaged"}}]
    drafts = [
        (None, good),
        ("malformed", "import os; os.remove('campaign.toml')"),
        ("malformed", refund(702, "bowl", reference=[{"tool": "refund_all", "arguments": {}}])),
        ("unsolvable", refund(703, "jug", reference=wrong_sum)),
        ("trivial", refund(704, "plate", reference=[], expect=[])),
        ("trivial", refund(705, "pan", expect=refund(705, "")["expect"][:1], ignore=["refunds"])),
        ("duplicate", json.loads(json.dumps(good).replace("O-700", "O-55"))),
        ("off_card", refund(707, "cup", tags=[])),
        ("too_easy", refund(708, "easy chair")),
        ("too_hard", refund(709, "riddle book")),
    ]
    cast.drafts = {n: [task] for n, (_, task) in enumerate(drafts, 1)}
    assert cast.synth(2) == 0
    assert {n: line["gate"] for n, line in cast.rejected().items()} == {
        n: gate for n, (gate, _) in enumerate(drafts, 1) if gate
    }
    assert len(cast.asked) == 11 + 2 * 6  # two repairs for each that validation stopped
    assert cast.project.cli("validate", cast.folder / "campaign.toml") == 0
    assert len(suite_tasks(cast.folder)) == len(read_lines(cast.folder / "teacher.jsonl")) == 2


def test_a_copy_of_a_diagnostic_task_is_a_duplicate(cast):
    order, cents = (cast.known[0]["reference"][1]["arguments"][key] for key in ("order_id", "cents"))
    copy = refund(cents, "", request=cast.known[0]["request"].replace(order, f"O-{cents}") + " Thanks.")
    copy["rows"]["orders"][0] |= {"customer": "cy@example.com", "paid_cents": 3 * cents}
    copy["reference"].append({"tool": "update_ticket", "arguments": {"ticket_id": "T-2", "status": "solved"}})
    copy["expect"].append({"update": "tickets", "where": {"id": "T-2"}, "values": {"status": "solved"}})
    cast.drafts = {1: [copy]}
    assert cast.synth(1) == 0
    assert cast.rejected()[1]["reason"] == "it is too like shop/damaged/one_of_three."


@pytest.mark.parametrize(
    "fault",
    [
        {"invariants": [{"name": "rule", "never": "delete from orders returning id"}]},
        {"invariants": [{"name": "rule", "never": "select 1); drop table orders; select (1"}]},
        {"invariants": [{"name": f"rule {n}", "never": "select 1 where 0"} for n in range(6)]},
        {"rows": {"orders": [{"id": {"a": 1}, "customer": [], "paid_cents": 10**30}]}},
        {"rows": {"orders": [{}]}},
        {"facts": "x" * 100_000},
        {"\ud800": "?"},
        {"python": "print(1)"},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_task_that_is_more_than_bounded_data_is_rejected(cast, fault):
    cast.drafts = {1: [refund(700, "vase", **fault)]}
    assert cast.synth(1) == 0
    assert cast.rejected()[1]["gate"] in ("malformed", "unsolvable")


def test_a_repair_is_told_what_was_wrong(cast):
    cast.drafts = {1: [refund(700, "vase", rows={}), refund(700, "vase")]}
    assert cast.synth(1) == 0
    assert "reference[0] (refund) is refused" in cast.asked[1].opening
    assert (funnel(cast.folder)["repaired"], funnel(cast.folder)["made"]) == (1, 1)


def test_the_writer_sees_no_diagnostic_task_and_variants_seed_nothing(cast):
    assert cast.synth(9, variants=2) == 0
    told = "".join(request.system + request.opening for request in cast.asked)
    assert "create table orders" in told.lower() and "Refund a damaged item in full" in told
    assert "task lamp" in told
    assert not re.search("mugs|cy@example|variant lamp", told)
    assert funnel(cast.folder)["variants"] == 6


def test_the_budget_counts_the_writer_and_a_resume_asks_for_nothing_twice(cast):
    cast.project.edit("campaign.toml", "repeats = 2", "repeats = 2\nbudget_usd = 0.003")
    assert cast.synth(4) == 3
    assert 0 < len(cast.asked) < 3
    assert list(funnel(cast.folder)["cost_usd"]) == ["writer"]
    assert funnel(cast.folder)["cost_usd"]["writer"] <= 0.003
    cast.project.edit("campaign.toml", "0.003", "10")
    assert cast.synth(4) == 0
    assert len(cast.asked) == 4
    cast.provider.settings.trouble["*"] = "bad_key"
    assert cast.synth(4) == 0
    assert len(suite_tasks(cast.folder)) == 4


@pytest.mark.parametrize("model", ["author", "tutor"])
def test_a_model_that_is_locked_out_stops_the_round_and_rejects_nothing(cast, model):
    cast.provider.settings.trouble[model] = "no_credit"
    assert cast.synth(2) == 3
    assert model in funnel(cast.folder)["stopped"]
    assert cast.rejected() == {}
    cast.provider.settings.trouble.clear()
    assert cast.synth(2) == 0
    assert [line["role"] for line in journal(cast.folder)].count("writer") == 2


def test_ctrl_c_while_the_writer_works_is_resumable(cast):
    cast.project.edit("campaign.toml", "repeats = 2", "repeats = 2\nconcurrency = 1")
    cast.provider.settings.upcoming += [None, "stall"]
    with subprocess.Popen([sys.executable, "-m", "engine", *cast.words(3)], stderr=subprocess.PIPE) as process:
        wait_for(lambda: not cast.provider.settings.upcoming)
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert cast.synth(3) == 0
    assert [line["role"] for line in journal(cast.folder)].count("writer") == 3
