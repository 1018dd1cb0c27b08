import pytest

from engine.agents.simulated.profiles import Simulation
from tests.trial.playing import DAMAGED, LATE, play

pytestmark = pytest.mark.anyio

FOUND = {
    "wrong_value": ({"wrong"}, "wrong_update"),
    "extra_write": ({"extra"}, "wrong_update"),
    "skipped_write": ({"missing"}, "no_action"),
    "early_done": ({"missing"}, "no_action"),
    "gave_up": ({"missing"}, "tool_usage"),
}


async def test_the_defects_and_signatures_found_are_the_slips_that_were_seeded():
    model, seen = Simulation(reach=1, mastery=0, slip_rate=0.9), set()
    for case in DAMAGED, LATE:
        for repeat in range(150):
            trial, detail = await play(model, case, repeat)
            assert (trial.status == "fail") == bool(detail.slips)
            for slip in detail.slips:
                defects = set(trial.kinds) & {"wrong", "extra", "missing"}
                if (slip, case) == ("extra_write", DAMAGED):
                    defects.remove("wrong")  # a second refund also doubles the order's total
                assert (defects, trial.signature) == FOUND[slip]
                seen.add(slip)
    assert seen == set(FOUND)


async def test_a_planted_weakness_hits_only_the_tasks_that_have_it():
    model = Simulation(profile="perfect", weakness="refund")
    passes = [sum([(await play(model, case, n))[0].status == "pass" for n in range(20)]) for case in (DAMAGED, LATE)]
    assert passes[0] <= 4
    assert passes[1] == 20
