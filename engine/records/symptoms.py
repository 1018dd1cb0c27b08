"""Failures that are more often the set-up's doing than the model's."""

from engine.records.trial import Trial

SYMPTOMS = {
    "call_as_text": (
        "left a tool call as text",
        "The server probably lacks the tool-call parser or the chat template for this model",
    ),
    "context_overflow": ("overflowed the context", "The server's context length is probably too small"),
    "length": ("reached the output cap", "The cap in params, or the server's own, is probably too low"),
    "empty_reply": (
        "ended in an empty reply",
        "The server's chat template or reasoning parser probably doesn't fit this model",
    ),
}
"""By a trial's flag or ending: what happened, and the likely cause."""


def symptom_of(trial: Trial) -> str:
    """A key of SYMPTOMS, or nothing."""
    if trial.status != "fail":
        return ""
    return next((name for name in SYMPTOMS if name == trial.ending or name in trial.flags), "")
