"""The paid replies of unfinished trials, from which those trials go on. They are deleted once they have served."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec

from engine.files.writing import replace_file
from engine.records import lines
from engine.records.spend import Role, Spend
from engine.records.transcript import ReplyUsage, ToolCall
from engine.records.trial import Slot, Trial

FOLDER = "replies"


class Turn(msgspec.Struct, omit_defaults=True, gc=False):
    """A model's reply, and all that is needed to go on from there."""

    request: list[int]  # a checksum of each thing that was new to the model
    wire: str  # in the provider's own form, reasoning included: what it added to a chat, or its whole body
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_ids: tuple[str, ...] = ()
    stop: str = "complete"
    seconds: float = 0.0
    reasoning: str = ""
    usage: ReplyUsage | None = None


class SavedReply(msgspec.Struct, omit_defaults=True, gc=False):
    format: int
    model: str
    task: str
    repeat: int
    attempt: int
    began: int  # when its conversation did, in nanoseconds. Only the latest conversation of a trial counts
    index: int  # among the replies of that conversation, in all roles
    agent: str  # a hash of the agent's pin
    role: Role
    spend: Spend
    served: tuple[str, ...]
    turn: Turn
    revision: int = 0  # of the record that it is for: above 0 when a stored trial is being graded again

    @property
    def slot(self) -> Slot:
        return self.model, self.task, self.repeat


SavedReplies = dict[Slot, list[SavedReply]]
_DECODER = msgspec.json.Decoder(SavedReply)


def read_replies(run: Path, only: Collection[Slot] | None = None) -> SavedReplies:
    """Each trial's latest conversation, up to any reply that is damaged."""
    found: dict[Slot, dict[int, dict[int, SavedReply]]] = defaultdict(lambda: defaultdict(dict))
    for path in _files(run):
        for batch in lines.batches(path, _DECODER, set(), missing_ok=True):  # a live worker may delete its own
            for reply in batch:
                if only is None or reply.slot in only:
                    found[reply.slot][reply.began][reply.index] = reply
    saved: SavedReplies = {}
    for slot, conversations in found.items():
        by_index, replies = conversations[max(conversations)], list[SavedReply]()
        while len(replies) in by_index:
            replies.append(by_index[len(replies)])
        if replies:
            saved[slot] = replies
    return saved


def tidy_replies(run: Path, trials: Iterable[Trial]) -> SavedReplies:
    """Keep only the replies that are still of use, given each trial's latest record. No worker may be running."""
    files, saved = _files(run), read_replies(run)
    for trial in trials if saved else ():
        slot = trial.model, trial.task, trial.repeat
        if slot in saved and not _may_go_on(trial, saved[slot][-1]):
            del saved[slot]
    kept = run / FOLDER / "kept.jsonl"
    if saved:
        replace_file(kept, msgspec.json.Encoder().encode_lines([r for replies in saved.values() for r in replies]))
    for path in files:
        if not (saved and path == kept):
            path.unlink()
    if kept.parent.exists() and not any(kept.parent.iterdir()):
        kept.parent.rmdir()
    return saved


def _may_go_on(latest: Trial, last: SavedReply) -> bool:
    """If an attempt after the last reply's failed without getting another, the conversation may be to blame."""
    if latest.attempt != last.attempt:
        return latest.attempt < last.attempt
    return last.revision > latest.revision if latest.conversed else latest.revision == 0


def _files(run: Path) -> list[Path]:
    return sorted((run / FOLDER).glob("*.jsonl"))
