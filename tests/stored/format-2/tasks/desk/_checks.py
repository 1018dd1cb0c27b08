def one_call(outcome):
    return [(call, "was one call too many") for call in outcome.calls[3:]]
