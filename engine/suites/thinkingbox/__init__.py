"""ThinkingBox-Bench, run in process from the user's own checkout. None of its code, data or prompts is kept here.

checkout   reads the task, scenario and agent files
servers    imports the tool servers, without their MCP and Typesense layers
state      a trial's own tables, and the effects on them
backend    the Backend, Template and Sandbox protocols over those
case       what a task expects, from its golden calls
policy     the stand-in for Typesense; embedding ranks for it
prompts    the simulated user's and the judge's
release    whether the checkout is the published benchmark
suite      puts them together
"""
