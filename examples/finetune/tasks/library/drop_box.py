from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "returned",
        "I put {loan} in the drop box this morning.",
        "The book on loan {loan} is in your returns box.",
        "I returned {loan} through the slot after closing.",
    )
