from ._desk import renewals


def tasks(rng):
    return renewals(
        rng,
        "I'm on holiday for {days} days. Can I keep {loan} until I'm home?",
        "I'll be abroad and can't bring {loan} in. Add {days} days.",
        "We're travelling, so give me another {days} days with {loan}.",
    )
