"""The page that `view` serves, in a real browser."""

import pytest
from playwright.sync_api import expect

from engine.records.manifest import ModelPin
from engine.records.transcript import Effect
from tests.metrics.runs import detail, trial, trials, write_run
from tests.view.tickets import MARKUP, add_trials, exchange, ticket_run


@pytest.fixture
def run(tmp_path):
    records = trials("steady", {"late": "PFP", MARKUP: "PPF"}, fields=("tickets.status",))
    records += trials(MARKUP, {"late": "PP", MARKUP: "FFF"})
    records += trials("steady", {f"routine-{index:02}": "PPP" for index in range(40)})
    return ticket_run(tmp_path / "run", records, models={"steady": ModelPin(), MARKUP: ModelPin()})


@pytest.fixture
def page(browser, serve, run):
    """Whatever a test does on it, the page must log nothing, ask no other server and obey no markup."""
    url, page, complaints, requests = serve(run), browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    yield page
    assert complaints == []
    assert all(each.startswith(url) for each in requests)
    assert page.locator("img, #injected").count() == 0
    page.close()


def test_any_trial_is_three_clicks_away_and_has_an_address(page):
    page.locator("#more-tasks").click()
    page.locator("#task-map td [data-task=routine-39]").click()
    page.locator(".listed", has_text="#2").click()
    expect(page.locator("#conversation")).to_contain_text("Marked hold, on try 2.")
    assert page.url.endswith("#model=steady&task=routine-39&repeat=2")
    page.reload()
    expect(page.locator("#conversation")).to_contain_text("Marked hold, on try 2.")
    expect(page.locator("#conversation pre")).to_have_text(f"Hold late tickets. {MARKUP}")
    expect(page.locator("#trials-list")).to_contain_text(f"It was courteous throughout. {MARKUP}")
    page.go_back()
    expect(page.locator(".listed")).to_have_count(3)


def test_filters_and_search_narrow_the_list(page):
    page.get_by_text("Browse and search all trials").click()
    expect(page.locator("#trials-count")).to_have_text("131 trials. The first 100 are shown.")
    page.locator("#more-trials").click()
    expect(page.locator(".listed")).to_have_count(131)
    page.get_by_label("Status").select_option("fail")
    expect(page.locator(".listed")).to_have_count(5)
    page.get_by_label("Model", exact=True).select_option(MARKUP)
    page.get_by_label("Search the text").fill("on try 1")
    expect(page.locator("#trials-count")).to_have_text("Found in 1 of 3 trials.")
    page.locator(".listed").click()
    expect(page.locator("#trials-title")).to_have_text(MARKUP)


def test_a_failure_is_set_beside_a_pass_even_on_a_phone(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(page.url + "#model=steady&task=late&repeat=1")
    page.locator("#comparison summary").click()
    first = page.locator(".pair.first")
    expect(first.locator("p")).to_have_text("The first difference. The calls of update_ticket differ in status.")
    expect(first.locator(".effect span")).to_contain_text(['"open" → "solved"', '"open" → "hold"'])
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth") <= 375


def test_very_many_effects_are_laid_out_only_when_asked_for(browser, serve, tmp_path):
    effects = [Effect("items", "delete", {"id": number}, {"id": number}, call=1) for number in range(1000)]
    run = write_run(
        tmp_path / "run",
        trials("m", {"clear": "P"}),
        lambda record: detail(record, messages=exchange(1, "clear", {}), effects=effects),
    )
    page = browser.new_page()
    page.goto(serve(run) + "#model=m&task=clear&repeat=0")
    expect(page.locator("#conversation small")).to_have_text(["call 1", "result 1", "effect"])
    expect(page.locator(".effect")).not_to_contain_text("items[999]")
    page.locator(".effect button").click()
    expect(page.locator(".effect")).to_contain_text("items[999]")
    page.close()


def test_the_page_follows_a_run_as_it_grows(page, run):
    squares = page.locator("#task-map td [data-task=late]")
    squares.filter(has_text="2/2").click()
    expect(page.locator(".listed")).to_have_count(2)
    add_trials(run, [trial(MARKUP, "late", 2, "fail")])
    expect(page.locator(".listed")).to_have_count(3, timeout=60_000)
    expect(squares).to_have_text(["2/3", "2/3"])


def test_a_page_from_another_origin_can_read_nothing(browser, serve, run, tmp_path):
    url = serve(run)
    other = tmp_path / "other.html"
    other.write_text(f'<iframe src="{url}"></iframe>')
    page = browser.new_page()
    page.goto(other.as_uri())
    for mode in ("cors", "no-cors"):
        attempt = "([url, mode]) => fetch(url, { mode }).then(() => 'answered', () => 'refused')"
        assert page.evaluate(attempt, [f"{url}/trials", mode]) == "refused"
    assert page.frames[1].locator("#task-map").count() == 0
    page.close()
