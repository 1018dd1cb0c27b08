from ._desk import closures


def tasks(rng):
    return closures(
        rng,
        "returned",
        "I handed {loan} to your colleague at the desk.",
        "My son brought {loan} in yesterday.",
        "Here is {loan}, I've finished reading it.",
    )
