"""tau2-bench, run in process from the user's own checkout. None of its code, data or prompts is kept here.

upstream    imports its domains, without the rest of its package
checkout    reads the tasks and their splits
state       a trial's own databases, and the effects on them
calculator  bounds the `calculate` tool
search      the stand-in for banking's retrieval
backend     the Backend, Template and Sandbox protocols over those
checks      the parts of upstream's verdict
prompts     the agent's, the simulated user's and the judge's
user        the simulated user, with upstream's limits
case        one task, with its checks and its user
suite       puts them together
replay      makes the calls of imported results again
"""
