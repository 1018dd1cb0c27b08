"""The HTML report, in a real browser."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from engine.metrics.summary import summarize
from engine.records.manifest import ModelPin, TaskPin
from engine.records.spend import Spend
from engine.records.transcript import Effect, Message, ToolCall
from engine.records.trial import Finding
from engine.report import evidence
from engine.report.html import render_html
from engine.report.scatter import Point, plot
from tests.metrics.runs import detail, trials, write_run

MARKUP = """</script><img src=x onerror="document.title='ran'"><b id="injected">'&amp;{{ 7 * 7 }}"""


def ticket_left_solved(record):
    wrong = Finding("wrong", f'is "solved", must be "hold" {MARKUP}', "tickets", {"id": "T-104"}, "status", call=1)
    return detail(
        record,
        messages=[
            Message("user", f"Where is it? {MARKUP}"),
            Message("assistant", calls=(ToolCall("update_ticket", MARKUP, 1),)),
            Message("tool", MARKUP * 3, call=1),
            Message("assistant", f"Your ticket is resolved. {MARKUP}<DONE>"),
        ],
        effects=[Effect("tickets", "update", {"id": "T-104"}, {"status": "solved"}, {"status": "open"}, 1)],
        findings=[wrong],
    )


@pytest.fixture
def run(tmp_path):
    records = trials("steady", {"late": "PFF", MARKUP: "PPP"}, fields=("tickets.status",), flags=("unjudged",))
    records += trials(MARKUP, {"late": "PPE", MARKUP: "FFF"}, kinds=("missing",), signature="no_action")
    tasks = {"late": TaskPin(domain="shop", family=""), MARKUP: TaskPin(domain=MARKUP, family="", tags=[MARKUP])}
    tasks |= {f"unplayed-{index}": TaskPin(domain="shop", family="") for index in range(30)}
    models = {"steady": ModelPin(simulated=True), MARKUP: ModelPin(simulated=True, guards=[MARKUP])}
    return write_run(tmp_path / "run", records, ticket_left_solved, tasks=tasks, models=models, notes=[MARKUP])


@pytest.fixture
def page(browser, run, tmp_path):
    """Whatever a test does on it, the page must log nothing, request nothing and obey no markup."""
    path = tmp_path / "report.html"
    path.write_text(render_html(summarize([run]), [run]), "utf-8")
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert (complaints, requests, page.locator("img, #injected").count()) == ([], [path.as_uri()], 0)
    page.close()


def test_the_page_says_what_limits_it(page):
    expect(page.locator("h1")).to_have_text("steady leads so far, on 2 of 32 tasks.")
    expect(page.locator(".badges a")).to_have_text(["Simulated models", "Incomplete run", "Rubrics not judged"])
    expect(page.locator("#notes")).to_contain_text(MARKUP)
    expect(page.locator("#embedded")).to_contain_text("Of 5 failed trials, 2 are embedded, 2 of them with a transcript")


def test_one_click_leads_from_a_number_to_the_wrong_field_and_two_to_the_call(page):
    page.locator("#leaderboard td [data-model=steady]").click()
    card = page.locator("dialog article")
    expect(card.locator(".faults code")).to_have_text("tickets[T-104].status")
    expect(card.locator("blockquote")).to_have_text(f"Your ticket is resolved. {MARKUP}")
    expect(card).to_contain_text("steady #1 · 1 more like it")
    card.locator("summary").click()
    expect(card.locator(".call.blamed span")).to_have_text(f"update_ticket {MARKUP}")
    expect(card.locator(".effect")).to_contain_text('status: "open" → "solved"')


def test_each_kind_of_figure_opens_its_own_trials(page):
    for selector, tasks in {
        "#fields button": ["late"],
        "#anatomy tfoot [data-kind=missing]": [MARKUP],
        "#anatomy .legend [data-signature=wrong_update]": ["late"],
        "#domains thead [data-domain=shop]": ["late"],
        "#task-map td [data-task=late][data-model=steady]": ["late"],
        "#verdict [data-silent]": [MARKUP, "late"],
        "#anatomy tfoot [data-kind=extra]": [],
    }.items():
        page.locator(selector).click()
        expect(page.locator("dialog")).to_be_visible()
        expect(page.locator("dialog article h3")).to_have_text([f"{task}failed silently" for task in tasks])
        page.keyboard.press("Escape")


def test_the_task_map_pages_and_filters(page):
    rows = page.locator("#task-map tbody tr")
    expect(rows).to_have_count(20)
    page.locator("#more-tasks").click()
    expect(rows).to_have_count(32)
    page.locator("#task-filter").fill("LATE")
    expect(rows.locator("th, td")).to_have_text(["late", "1/3", "2/3"])


def test_a_phone_needs_no_sideways_scrolling_of_the_page(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_one_model_s_page_opens_on_its_tasks(browser, tmp_path):
    run = write_run(tmp_path, trials("mine", {"late": "PFP", "early": "PPP"}), ticket_left_solved)
    page = browser.new_page()
    page.set_content(render_html(summarize([run]), [run]))
    expect(page.locator("main h2").first).to_have_text("Task by task")
    expect(page.locator("#task-map tbody th, #task-map td")).to_have_text(["late", "2/3", "early", "3/3"])
    expect(page.locator("#task-map td").last).to_be_in_viewport()
    expect(page.locator("main")).not_to_contain_text("Leaderboard")
    page.close()


def test_a_page_with_no_room_says_what_it_left_out(run, monkeypatch):
    monkeypatch.setattr(evidence, "MAX_TRIALS", 1)
    monkeypatch.setattr(evidence, "TRANSCRIPT_BYTES", 0)
    text = " ".join(render_html(summarize([run]), [run]).split())
    assert "1 are embedded, 0 of them with a transcript" in text and "There are 2 such ways" in text


def test_damaged_details_cost_the_page_only_those_trials(run):
    run.files("details")[0].write_bytes(b"")
    assert "Left out because their records are damaged: 2." in render_html(summarize([run]), [run])


def test_withheld_and_unknown_figures_leave_a_page_with_no_claim_about_them(tmp_path):
    lacking = dict.fromkeys(("silent", "signature", "kinds", "turns", "tool_calls", "seconds"))
    records = trials("m", {"a": "PP", "b": "F"}, agent=Spend(None, None, unmetered=1), **lacking)
    run = write_run(tmp_path, records, stop_at_first_failure=True)
    html = render_html(summarize([run]), [run])
    assert "passes 1 of 2 tasks every time." in html and "No model has a cost per success to chart." in html
    assert "<span>Cost per dependable task" not in html and "on a single attempt" not in html and ">None" not in html


def test_chart_labels_give_way_to_each_other_and_a_free_model_has_no_mark():
    crowd = [Point(f"model-{index}", 1 + index / 100, 0.5, frontier=not index) for index in range(4)]
    chart = plot([*crowd, Point("dear", 90, 1, frontier=True), Point("free", 0, 0, frontier=True)])
    assert [point.label for point in chart.points] == [*(point.name for point in crowd), "dear"]
    for one, other in combinations(crowd, 2):
        assert abs(one.label_x - other.label_x) > 44 or abs(one.label_y - other.label_y) >= 11
