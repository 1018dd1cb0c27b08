"""Where a failure and a pass first part."""

from engine.records.transcript import Effect, Message
from engine.view.alignment import align, distance, steps_of
from engine.view.transcript import readable_json
from tests.metrics.runs import detail, trial
from tests.view.tickets import exchange

LOOK = "get_order", {"id": "A-1"}
REFUND = "refund", {"id": "A-1", "cents": 100}


def steps(*calls, closing="Done.", effects=()):
    messages = [Message("user", "Refund A-1.")]
    for number, call in enumerate(calls, 1):
        messages += exchange(number, *call)
    return steps_of(detail(trial(), messages=[*messages, Message("assistant", closing)], effects=list(effects)))


def differences(failure, passing):
    return [pair.difference for pair in align(failure, passing) if pair.difference]


def test_a_changed_argument_is_named_whatever_the_order_of_keys_and_the_words():
    failure = steps(LOOK, ("refund", {"cents": 99, "id": "A-1"}), closing="All set.")
    assert differences(failure, steps(LOOK, REFUND)) == ["The calls of refund differ in cents."]


def test_a_skipped_call_leaves_the_later_ones_paired():
    assert differences(steps(REFUND), steps(LOOK, REFUND)) == ["Only the pass calls get_order."]


def test_a_call_that_was_refused_on_one_side_differs():
    failure = steps(LOOK, (*REFUND, "Try later.", True))
    assert differences(failure, steps(LOOK, REFUND)) == ["The call of refund got an error only in the failure."]


def test_words_are_compared_when_every_call_is_alike():
    assert differences(steps(REFUND, closing="I refunded $9."), steps(REFUND)) == ["The words differ."]


def test_an_id_that_each_trial_made_for_itself_is_no_difference():
    def opening(ticket):
        made = Effect("tickets", "insert", {"id": ticket}, {"id": ticket}, call=1)
        return steps(("open_ticket", {}), ("close_ticket", {"id": ticket}), effects=[made])

    assert differences(opening("f3a9"), opening("77c1")) == []


def test_the_nearest_pass_has_the_fewest_differing_steps():
    failure = steps(LOOK, ("refund", {"id": "A-1", "cents": 99}))
    assert distance(failure, steps(LOOK, REFUND)) < distance(failure, steps(REFUND))


def test_readable_json_changes_no_value():
    assert readable_json('{"a":1.10,"b":12345678901234567890123,"c":"\\u00e9"}') == (
        '{"a": 1.10, "b": 12345678901234567890123, "c": "é"}'
    )
    assert readable_json('{"torn": ') == '{"torn": '
    assert readable_json('"\\ud800"') == '"\\ud800"'
