from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "lost",
        "My bag was stolen with {loan} in it.",
        "Someone took {loan} from my car, and it's gone for good.",
        "A thief has {loan}, so I can't bring it back.",
    )
