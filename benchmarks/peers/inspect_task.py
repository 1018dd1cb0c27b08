"""The ten-call workload on Inspect AI, with the settings that cost it least.

Usage: inspect_task.py WORKLOAD.json URL TRIALS IN_FLIGHT LOG_FOLDER [stream]. Prints how many trials passed.

Its scorer reads three rows, whereas the engine compares every effect.
"""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageTool, get_model
from inspect_ai.scorer import CORRECT, INCORRECT, Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import ToolInfo, ToolParams

workload, url, log_folder = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2], sys.argv[5]
trials, in_flight = map(int, sys.argv[3:5])
stream = "stream" in sys.argv[6:]
template = sqlite3.connect(":memory:")
template.executescript(workload["schema"])
image = template.serialize()
parameters = ToolParams(**workload["parameters"])
tools = [ToolInfo(name=name, description=workload["description"], parameters=parameters) for name in workload["tools"]]


@solver
def agent():
    """Inspect's own tool loop would derive the 25 schemas again for every call."""

    async def solve(state, generate):
        model = get_model()
        state.messages.insert(0, ChatMessageSystem(content=workload["policy"]))
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            db.deserialize(image)
            db.row_factory = sqlite3.Row
            while True:
                state.output = await model.generate(state.messages, tools=tools)
                state.messages.append(state.output.message)
                if not state.output.message.tool_calls:
                    break
                for call in state.output.message.tool_calls:
                    rows = db.execute(workload["tools"][call.function], [call.arguments["id"]])
                    content = json.dumps([dict(row) for row in rows])
                    state.messages.append(
                        ChatMessageTool(content=content, tool_call_id=call.id, function=call.function)
                    )
            statuses = [db.execute(f"select status from {t} where id = 3").fetchone()[0] for t in workload["held"]]
        state.store.set("statuses", statuses)
        return state

    return solve


@scorer(metrics=[accuracy()])
def on_hold():
    async def score(state, target):
        return Score(value=CORRECT if set(state.store.get("statuses")) == {"hold"} else INCORRECT)

    return score


requests = workload["requests"]
samples = [Sample(input=requests[n % len(requests)]) for n in range(trials)]
(log,) = inspect_ai.eval(
    inspect_ai.Task(dataset=samples, solver=agent(), scorer=on_hold()),
    model=get_model("openai/agent", base_url=url, api_key="none", responses_api=False, streaming=stream),
    max_connections=in_flight,
    max_samples=in_flight,
    log_dir=log_folder,
    display="none",
    log_realtime=False,
    log_model_api=False,
    ctl_server=False,
    log_buffer=1000,
)
if log.status != "success":
    sys.exit(log.error.traceback)
print(round(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples))
