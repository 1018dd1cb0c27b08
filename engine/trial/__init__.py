"""One trial: the episode, the agent loop, the user, the judge, faults and guards."""
