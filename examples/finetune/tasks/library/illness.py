from ._desk import renewals


def tasks(rng):
    return renewals(
        rng,
        "I'm ill in bed and need {loan} for {days} days longer.",
        "I've got the flu. Could you push the due date of {loan} back by {days} days?",
        "I'm in hospital for {days} days, so please hold off on {loan} for that long.",
    )
