import pytest

from engine.suites.folder import load_folder
from engine.suites.task_file import read_tasks, task_data, task_from
from tests.project import SHOP

LATE = "tasks/shop/late.toml"


def test_a_sound_suite_validates(project):
    assert project.cli("validate", project.campaign) == 0
    assert "3 of 3" in project.out


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (
            'update = "tickets"',
            'update = "tikets"',
            'expect[0] names an unknown table "tikets". Did you mean "tickets"?',
        ),
        ("values = { status", "values = { state", 'expect[0] names an unknown column "state"'),
        ('tool = "get_order"', 'tool = "get_ordre"', 'reference[0] names an unknown tool "get_ordre"'),
        ('values = { status = "hold" }', "values = {}", "expect[0] needs `values`"),
        ('{ contains = ["T-1"] }', "{}", "checks nothing"),
        ("the email names the ticket", "an order is refunded once at most", "twice"),
        ("reply =", 'must_say = [""]\nreply =', "has an empty entry"),
        ('order_id = "O-1"', 'order_id = "O-9"', "reference[0] (get_order) is refused"),
        ('values = { status = "hold" }', 'values = { status = "solved" }', 'is "hold", must be "solved"'),
        ('{ recipient = "ada@example.com" }', '{ recipient = { ref = "x" } }', "labels no insert"),
        ("reply =", 'rows = { tickets = [{ id = "T-9", order_id = "O-9" }] }\nreply =', "no row of orders"),
    ],
)
def test_a_faulty_task_fails_validation_and_never_runs(project, old, new, complaint):
    project.edit(LATE, old, new)
    assert project.cli("validate", project.campaign) == 1
    assert "late.toml" in project.out
    assert complaint in project.out
    assert project.run() == 2
    assert complaint in project.err
    assert not project.output.exists()


@pytest.mark.parametrize(
    ("more", "complaint"), [("", "does nothing would pass"), ("refusal = true", "positive evidence")]
)
def test_a_task_that_doing_nothing_would_pass_is_rejected(project, more, complaint):
    (project.folder / LATE).write_text(
        f'request = "Refund me."\nmust_not_say = ["refunded"]\nrubrics = ["Polite?"]\n{more}'
    )
    assert project.run() == 2
    assert complaint in project.err


def test_a_task_that_is_blind_to_one_of_its_own_writes_is_caught_by_mutation(project):
    project.edit(LATE, '[[expect]]\nupdate = "tickets"\nwhere = { id = "T-1" }\nvalues = { status = "hold" }', "")
    project.edit(LATE, "reply =", 'ignore = ["tickets.status"]\nreply =')
    assert project.cli("validate", project.campaign) == 1
    assert "still passes when the update of tickets[T-1] is left out" in project.out


def test_an_optional_twin_that_hides_a_double_write_is_caught_by_mutation(project):
    twin = '[[expect]]\ninsert = "emails"\noptional = true\nvalues = { recipient = "ada@example.com" }\n[[payloads]]'
    project.edit(LATE, "[[payloads]]", twin)
    assert project.cli("validate", project.campaign) == 1
    assert "is added twice" in project.out


def test_a_bug_in_a_tool_is_not_copied_into_what_is_expected(project):
    project.edit("backends/shop/tools.py", '["refunded_cents"] + cents', '["refunded_cents"] + cents + 1')
    assert project.cli("validate", project.campaign) == 1
    assert "orders[" in project.out


def test_a_tool_that_writes_must_say_so(project):
    project.edit("backends/shop/tools.py", "@tool(writes=True)\ndef update_ticket", "@tool\ndef update_ticket")
    assert project.cli("validate", project.campaign) == 1
    assert '"update_ticket" changes state' in project.out
    assert "get_order" not in project.out


def test_a_lookup_may_write_what_is_ignored(project):
    stamp = 'db.update("tickets", "T-1", note="seen")\n    return db.get("orders", order_id)'
    project.edit("backends/shop/tools.py", 'return db.get("orders", order_id)', stamp)
    assert project.cli("validate", project.campaign) == 0


def test_drafted_effects_validate(project):
    path = project.folder / LATE
    path.write_text(path.read_text().partition("[[expect]]")[0])
    assert project.cli("validate", project.campaign) == 1
    assert project.cli("draft", project.campaign, "shop/late", "--write") == 0
    assert "Added 2 expected changes" in project.out
    assert 'values = { status = "hold" }' in path.read_text()
    assert project.cli("validate", project.campaign) == 0


def test_a_draft_is_written_under_its_own_task(project):
    call = '{ tool = "update_ticket", arguments = { ticket_id = "T-1", status = "%s" } }'
    statuses = "hold", "solved"
    tasks = [f'# About {status}.\n[[tasks]]\nname = "{status}"\nreference = [{call % status}]\n' for status in statuses]
    path = project.folder / LATE
    path.write_text('request = "Please."\n' + "".join(tasks))
    for status in statuses:
        assert project.cli("draft", project.campaign, f"shop/late/{status}", "--write") == 0
    assert [task.expect[0].values for task in read_tasks(path)] == [{"status": "hold"}, {"status": "solved"}]
    assert "# About solved.\n[[tasks]]" in path.read_text()
    assert project.cli("draft", project.campaign, "shop/late/hold", "--write") == 2

    inline = f'tasks = [{{ name = "hold", request = "Please.", reference = [{call % "hold"}] }}]'
    path.write_text(inline)
    assert project.cli("draft", project.campaign, "shop/late/hold", "--write") == 2
    assert path.read_text() == inline


def test_tools_are_listed_while_a_task_still_misnames_one(project):
    project.edit(LATE, 'tool = "get_order"', 'tool = "get_ordre"')
    assert project.cli("tasks", project.campaign, "--tools") == 0
    assert project.out.count("shop: get_order(order_id)   reads\n") == 1
    assert "shop: update_ticket(ticket_id, status, [note])   writes\n" in project.out


def test_toml_and_python_give_the_same_task():
    for case in load_folder(SHOP).cases:
        again = task_from(task_data(case.task), "copy")
        assert task_data(again) == task_data(case.task)
        assert list(again.expect) == list(case.task.expect)


def test_a_family_gives_the_same_tasks_for_a_seed_and_fresh_ones_for_another():
    def requests(seed):
        return [case.task.request for case in load_folder(SHOP, seed=seed).cases]

    assert requests(1) == requests(1) != requests(2)


def test_a_key_that_is_not_text_is_refused_by_file(project):
    (project.folder / "tasks/shop/odd.json").write_text('{"request": "Hello", "\\ud800": 1}')
    assert project.run() == 2
    assert "odd.json" in project.err


def test_a_counterexample_must_fail_the_task_by_any_check(project):
    hold = '{ tool = "update_ticket", arguments = { ticket_id = "T-1", status = "hold" } }'
    email = '{ tool = "send_email", arguments = { recipient = "ada@example.com", body = "T-1" } }'
    project.edit(LATE, "rubrics =", f"counterexamples = [[{hold}], [{email}, {hold}]]\n# rubrics =")
    assert project.cli("validate", project.campaign) == 1
    assert "counterexamples[0]" not in project.out
    assert "counterexamples[1] passes, and must fail" in project.out


def test_a_draft_changes_no_other_byte_of_its_file(project):
    call = 'reference = [{ tool = "update_ticket", arguments = { ticket_id = "T-1", status = "hold" } }]'
    start = f'request = """Not a heading:\n[[tasks]]\n"""\n{call}  # shared\n\n  [[ tasks ]]\n  name = "a"\n'
    end = '\n  # About b.\n  [[ tasks ]]\n  name = "b"\n  [tasks.rows]\n  orders = []\n# The end.\n'
    start, end = (text.replace("\n", "\r\n").encode() for text in (start, end))
    (path := project.folder / LATE).write_bytes(start + end)
    assert project.cli("draft", project.campaign, "shop/late/a", "--write") == 0
    assert path.read_bytes().startswith(start)
    assert path.read_bytes().endswith(end)
    assert [len(task.expect) for task in read_tasks(path)] == [1, 0]
