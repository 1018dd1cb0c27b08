from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "returned",
        "I posted {loan} back, and you signed for it.",
        "The courier delivered {loan} to the library today.",
        "I sent {loan} back by mail and it has arrived.",
    )
