from engine.config.campaign import load_campaign
from engine.synthesis.cards import diagnose
from tests.metrics.runs import trials, write_run


def test_an_adaptive_run_is_diagnosed_from_its_first_repeats(project):
    records = trials("pupil", {"shop/late": "PFPF"}) + trials("tutor", {"shop/late": "PPPPF"})
    run = write_run(project.output, records, repeats=8, adaptive=True)
    (card,) = diagnose(run, load_campaign(project.campaign).cases, "pupil", "tutor").cards
    assert (card.target_pass, card.teacher_pass) == (0.5, 1)
