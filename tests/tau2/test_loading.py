import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from engine.errors import InputError
from engine.suites.selection import select
from engine.suites.settings import SuiteSettings
from engine.suites.tau2.suite import Benchmark, case_of
from tests.tau2.reference import checkout, golden_calls, graded, shared


def selected(path, **keys):
    return select([SuiteSettings(kind="tau2", path=str(path), **keys)], Path("campaign.toml"))


def test_only_the_train_splits_may_be_trained_on(cases):
    counts = Counter((case.backend.name, *case.task.tags, case.pin().evaluation_only) for case in cases.values())
    assert counts == {
        ("tau2-airline", "train", False): 30,
        ("tau2-airline", "test", True): 20,
        ("tau2-retail", "train", False): 74,
        ("tau2-retail", "test", True): 40,
        ("tau2-telecom", "train", False): 74,
        ("tau2-telecom", "test", True): 40,
        ("tau2-banking_knowledge", True): 97,
    }


def test_a_split_can_be_chosen_and_an_id_with_brackets_selects_itself(cases):
    task = next(name for name, case in cases.items() if "[" in name and case.task.tags == ("test",))
    assert len(selected(checkout(), split="test", exclude=[task])) == 99


def test_nothing_of_upstream_stays_imported(cases):
    assert [name for name in sys.modules if name.partition(".")[0] in ("tau2", "loguru", "litellm")] == []


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a checkout of tau2-bench"):
        selected(tmp_path)


def test_a_checkout_that_lacks_a_file_is_refused_by_its_name(tmp_path):
    (tmp_path / "src").symlink_to(checkout() / "src")
    with pytest.raises(InputError, match=r"airline has no db\.json"):
        selected(tmp_path)


@pytest.mark.anyio
async def test_a_case_can_be_made_from_a_result_files_own_task():
    benchmark = Benchmark(checkout())
    for domain in "airline", "retail", "telecom":
        case = case_of(benchmark, domain, json.loads(shared(f"gpt-4.1-{domain}.json").read_text())["tasks"][0])
        findings, _ = await graded(case, golden_calls(case), case.task.reply)
        assert findings == []
    with pytest.raises(InputError, match="tau2/retail/7 is not a valid task"):
        case_of(benchmark, "retail", {"id": "7"})
