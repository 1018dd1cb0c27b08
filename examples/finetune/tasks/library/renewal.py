from ._desk import renewals


def tasks(rng):
    return renewals(
        rng,
        "Please renew loan {loan} for {days} days.",
        "Can I have {days} more days on {loan}?",
        "Extend {loan} by {days} days, please.",
    )
