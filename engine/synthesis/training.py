"""Trials as training data, in the conversational formats of Hugging Face's TRL."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

import orjson

from engine.errors import InputError
from engine.files.writing import json_lines
from engine.records.run import DamagedRecord, Run
from engine.records.transcript import Message, Prompt, ToolCall, earlier_call_id, without_user_calls
from engine.records.trial import NORMAL_ENDINGS, Detail, Trial
from engine.records.values import derive_seed, digest
from engine.sandbox.protocol import NO_CALL

HELD_OUT = 0.2
_OWN_AGENTS = ("agent", "command", "webhook", "connector")

Json = dict[str, Any]


class _Example(NamedTuple):
    passed: bool
    messages: list[Json]
    tools: list[Json]


class _LeftOut(Exception):
    """A trial that would teach the wrong thing. The message completes "left out because"."""


@dataclass
class TrainingCounts:
    train: int = 0
    held_out: int = 0
    held_out_families: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)  # trials, by reason


def refuse_evaluation_only(run: Run) -> None:
    if barred := [name for name, pin in run.manifest.tasks.items() if pin.active and pin.evaluation_only]:
        raise InputError(
            f"{run.path} holds tasks that are for evaluation only, such as {barred[0]}. Training on them, or on tasks "
            "made from them, would void their benchmark's scores. Use a run of other tasks, such as a train split."
        )


def is_held_out(family: str, share: float) -> bool:
    """By the name alone, so that a family is on the same side in every export of every run."""
    return derive_seed("split", family) < share * 2**63


def held_out_path(path: Path) -> Path:
    return path.parent / f"{path.stem}.held-out{path.suffix}"


def write_training(
    run: Run,
    trials: Iterable[Trial],
    shape: Literal["sft", "preference"],
    path: Path,
    *,
    held_out: float = HELD_OUT,
    simulated: bool = False,
) -> TrainingCounts:
    """One task's transcripts are in memory at a time."""
    refuse_evaluation_only(run)
    written, seen, prompts = TrainingCounts(), set[str](), cache(run.prompt)
    by_task: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in trials:
        if trial.status == "pass" or (trial.status == "fail" and shape == "preference"):
            if run.manifest.models[trial.model].simulated and not simulated:
                written.left_out["the model is simulated (--include-simulated keeps them)"] += 1
            else:
                by_task[trial.family, trial.task].append(trial)
    with json_lines(path) as train, json_lines(held_out_path(path)) as test:
        for (family, _), group in sorted(by_task.items()):
            examples = list(_distinct(run, group, shape, prompts, seen, written.left_out))
            for line in _pairs(examples) if shape == "preference" else map(_conversation, examples):
                if is_held_out(family, held_out):
                    test(line)
                    written.held_out += 1
                    written.held_out_families.add(family)
                else:
                    train(line)
                    written.train += 1
    if not written.held_out:
        held_out_path(path).unlink()  # `datasets` refuses an empty file
    return written


def _distinct(
    run: Run, trials: list[Trial], shape: str, prompts: Callable[[str], Prompt], seen: set[str], left_out: Counter[str]
) -> Iterator[_Example]:
    for trial in sorted(trials, key=lambda trial: (trial.model, trial.repeat)):
        try:
            example = _example(run, trial, shape, prompts)
        except _LeftOut as reason:
            left_out[str(reason)] += 1
            continue
        if (mark := digest(example.passed, example.messages)) in seen:
            left_out["another has the same transcript"] += 1
        else:
            seen.add(mark)
            yield example


def _example(run: Run, trial: Trial, shape: str, prompts: Callable[[str], Prompt]) -> _Example:
    passed = trial.status == "pass"
    if passed and "unjudged" in trial.flags:
        raise _LeftOut("their rubrics went unjudged")
    if passed and "detour" in trial.flags:
        raise _LeftOut("they passed, but made a write and undid it")
    if trial.left_unanswered or set(trial.flags) - {"unjudged", "unanswered_question", "detour", "restarted"}:
        raise _LeftOut("they are flagged as doubtful")
    if passed and trial.ending not in {*NORMAL_ENDINGS, "end_tool", "unknown"}:
        raise _LeftOut("they passed, but were cut off")
    try:
        detail = run.detail(trial)
    except DamagedRecord:
        raise _LeftOut("their records are missing or damaged") from None
    if passed and detail.claims:  # found before `claims` was turned off
        raise _LeftOut("they passed, but made a faulty claim")
    if not detail.prompt:
        raise _LeftOut("their system prompt and tools are unknown")
    if trial.counts.get("declined") or any(message.role == "guard" for message in detail.messages):
        raise _LeftOut("a guard stepped in")
    if _used_own_tools(run, detail):
        raise _LeftOut("the agent used tools of its own, which the conversation does not show")
    if detail.history and shape == "sft":  # a preference pair has them in its prompt
        raise _LeftOut("they start in mid-conversation, and the earlier turns would be trained on")
    prompt = prompts(detail.prompt)
    system = [{"role": "system", "content": "\n\n".join(prompt.system)}] if prompt.system else []
    tools = [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
        for t in prompt.tools
    ]
    return _Example(passed, [*system, *_turns(detail.history, without_user_calls(detail.messages))], tools)


def _used_own_tools(run: Run, detail: Detail) -> bool:
    """Its model was given their results, or it wrote with no call. Beside a model, only a background job does that."""
    if any(call.results for call in detail.model_calls):
        return True
    settings = run.manifest.models[detail.model].settings
    return any(key in settings for key in _OWN_AGENTS) and any(effect.call == NO_CALL for effect in detail.effects)


def _turns(history: Sequence[Message], messages: Sequence[Message]) -> list[Json]:
    """Up to the agent's last message: nothing is learnt from what follows it."""
    names = {call.number: call.name for message in (*history, *messages) for call in message.calls}
    last = max((n for n, message in enumerate(messages) if message.role == "assistant"), default=None)
    if last is None:
        raise _LeftOut("the agent said nothing")
    turns = []
    for message in (*history, *messages[: last + 1]):
        turn: Json = {"role": message.role, "content": message.text}
        if message.calls:
            turn["tool_calls"] = [_call(call) for call in message.calls]
        if message.role == "tool":
            turn |= {"name": names.get(message.call, ""), "tool_call_id": _call_id(message.call)}
        turns.append(turn)
    return turns


def _call(call: ToolCall) -> Json:
    try:
        arguments = orjson.loads(call.arguments.strip() or "{}")
    except orjson.JSONDecodeError:
        arguments = None
    if not isinstance(arguments, dict):
        raise _LeftOut("a call's arguments are not a JSON object")
    return {"id": _call_id(call.number), "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _call_id(number: int) -> str:
    if number < 0:
        return earlier_call_id(number)
    return f"call{number:05}"  # some chat templates insist on nine letters and digits


def _conversation(example: _Example) -> Json:
    return {"messages": example.messages, "tools": example.tools}


def _pairs(examples: Sequence[_Example]) -> Iterator[Json]:
    """Each failure once, against the pass that it follows for longest, so that the pair differs where it matters."""
    for failure in (example for example in examples if not example.passed):
        forks = [(_fork(other.messages, failure.messages), other) for other in examples if other.passed]
        fork, chosen = max(forks, key=lambda pair: pair[0], default=(0, failure))
        if fork:
            yield {
                "prompt": chosen.messages[:fork],
                "chosen": chosen.messages[fork:],
                "rejected": failure.messages[fork:],
                "tools": chosen.tools,
            }


def _fork(ours: Sequence[Json], theirs: Sequence[Json]) -> int:
    """The last turn of the agent that both reach by the same history. 0 if even their prompts differ."""
    fork = 0
    for n, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one["role"] == other["role"] == "assistant":
            fork = n
        if one != other:
            break
    return fork if ours != theirs else 0
