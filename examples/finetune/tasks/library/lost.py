from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "lost",
        "I've lost the book on loan {loan}.",
        "I can't find {loan} anywhere.",
        "Sorry, {loan} has gone missing at home.",
    )
