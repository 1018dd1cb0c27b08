from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "lost",
        "I left {loan} on a train and nobody has found it.",
        "{loan} disappeared when we moved house.",
        "I have no idea where {loan} is, and I've given up looking.",
    )
