"""Where a failure and a pass first differ."""

from engine.records.transcript import Effect, Message, ModelCall, ToolCall
from engine.records.trial import Finding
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


def differences(failure, *passes):
    return [pair.difference for pair in align(failure, passes, []) if pair.difference]


def cause(failure, passing, finding):
    (pair,) = (pair for pair in align(failure, [passing], [finding]) if pair.cause)
    return pair.difference


def written(*calls):
    return [Effect("orders", "update", {"id": "A-1"}, {"n": 1}, {"n": 0}, call) for call in calls]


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


def test_a_key_that_the_agent_chose_is_a_difference():
    def holding(order):
        made = Effect("holds", "insert", {"order": order}, {"order": order}, call=1)
        return steps(("hold", {"order": order}), effects=[made])

    assert differences(holding("A-2"), holding("A-1")) == ["The calls of hold differ in order."]


def test_a_result_differs_unless_it_is_new_in_every_trial():
    def got(result):
        return steps((*LOOK, result))

    assert differences(got("[]"), got("[1]"), got("[1]")) == ["The calls of get_order got different results."]
    assert differences(got("at 9:00"), got("at 9:01"), got("at 9:02")) == []


def test_the_order_of_parallel_reads_is_no_difference():
    def at_once(*names):
        calls = tuple(ToolCall(name, "{}", number) for number, name in enumerate(names, 1))
        results = [Message("tool", call.name, call=call.number) for call in calls]
        return steps_of(detail(trial(), messages=[Message("assistant", "Looking.", calls), *results]))

    assert differences(at_once("policy", "orders"), at_once("orders", "policy")) == []
    assert at_once("policy", "orders")[0].words == ["Looking."]


def test_a_call_that_an_agent_s_own_model_asked_for_is_one_step():
    def asked(cents, made=True):
        messages = [Message("user", "Refund it."), *(exchange(1, "refund", {"cents": cents}) if made else [])]
        model_calls = [ModelCall(1, calls=[f'refund {{"cents": {cents}}}'])]
        return steps_of(detail(trial(), messages=messages, model_calls=model_calls))

    assert differences(asked(99), asked(100)) == ["The calls of refund differ in cents."]
    assert differences(asked(100, made=False), asked(100)) == ["The call of refund got an answer only in the pass."]


def test_the_likeliest_cause_follows_the_findings_past_harmless_wording():
    def worded(words, *last, closing="Done."):
        calls = ("search", {"query": words}), ("note", {"text": words}), *last
        return steps(*calls, closing=closing, effects=written(*range(2, len(calls) + 1)))

    passing, too_little = worded("one", REFUND), worded("other", ("refund", {"id": "A-1", "cents": 99}))
    assert cause(too_little, passing, Finding("wrong", "", call=3)) == "The calls of refund differ in cents."
    twice = worded("other", *[("refund", {"id": "A-1", "cents": 99})] * 2)
    assert cause(twice, passing, Finding("wrong", "", call=4)) == "The calls of refund differ in cents."
    assert cause(worded("other"), passing, Finding("missing", "")) == "Only the pass calls refund."
    assert cause(worded("other", REFUND, closing="Go away."), passing, Finding("rubric", "")) == "The words differ."


def test_the_nearest_pass_has_the_fewest_differing_steps():
    failure = steps(LOOK, ("refund", {"id": "A-1", "cents": 99}))
    assert distance(failure, steps(LOOK, REFUND)) < distance(failure, steps(REFUND))
    assert distance(failure, steps(LOOK, REFUND)) < distance(failure, steps((*LOOK, "[]"), REFUND))


def test_readable_json_changes_no_value():
    assert readable_json('{"a":1.10,"b":12345678901234567890123,"c":"\\u00e9"}') == (
        '{"a": 1.10, "b": 12345678901234567890123, "c": "é"}'
    )
    assert readable_json('{"torn": ') == '{"torn": '
    assert readable_json('"\\ud800"') == '"\\ud800"'
