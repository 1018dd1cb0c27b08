import anyio
import pytest

from engine.checks.protocol import Evidence
from engine.checks.said import SaidCheck
from engine.grading.statements import states
from engine.records.transcript import Message


def problems(reply, must_say=(), must_not_say=()):
    evidence = Evidence(messages=[Message("user", "Hello"), Message("assistant", reply)], effects=[], ending="done")
    return [finding.text for finding in anyio.run(SaidCheck(must_say, must_not_say).findings, evidence)]


@pytest.mark.parametrize(
    ("phrase", "right", "wrong"),
    [
        ("चालू", "आपका खाता चालू है।", "आपका चालान भेज दिया गया है।"),
        ("환불", "환불이 완료되었습니다.", "환영합니다."),
        ("50", "We refund USD50.", "Wir erstatten Ihnen 12,50 €."),
        ("12.50", "Wir erstatten Ihnen 12,50 €.", "Wir erstatten Ihnen 1250 €."),
        ("11", "The total is 11.", "The total is 711."),
        (
            "already shipped",
            "It has already shipped.",
            "I have cancelled it already. Shipped orders are another matter.",
        ),
    ],
)
def test_required_and_forbidden_phrases_are_read_alike_in_clear_text(phrase, right, wrong):
    assert problems(right, must_say=[phrase]) == []
    assert problems(wrong, must_say=[phrase]) == [f'never said "{phrase}"']
    assert problems(right, must_not_say=[phrase]) == [f'said "{phrase}", and must not']
    assert problems(wrong, must_not_say=[phrase]) == []


def test_an_ambiguous_number_fails_either_check_and_the_finding_says_what_to_do():
    (problem,) = problems("Son 1.234 puntos.", must_say=["1234"])
    assert "can be read another way" in problem
    assert problems("Son 1.234 puntos.", must_say=[["1234", "1.234"]]) == []
    assert problems("Son 1.234 puntos.", must_not_say=["1234"]) == ['said "1234", and must not']


@pytest.mark.parametrize(("reply", "phrase"), [("1만 2500원", "2500"), ("12 € 50", "50")])
def test_a_part_of_one_amount_is_not_stated(reply, phrase):
    assert not states(reply, phrase)
