"""The ten-call workload on verifiers 0.3.1, as a `MultiTurnEnv` in this process. Its client can't stream.

Usage: verifiers_env.py WORKLOAD.json URL TRIALS IN_FLIGHT LOG_FOLDER. Prints how many trials passed.

It saves its results to a folder, and uploads nothing.
"""

import asyncio
import json
import os
import sqlite3
import sys
from pathlib import Path

os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1", DO_NOT_TRACK="1")

import verifiers as vf
from datasets import Dataset

workload, url, log_folder = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2], Path(sys.argv[5])
trials, in_flight = map(int, sys.argv[3:5])
template = sqlite3.connect(":memory:")
template.executescript(workload["schema"])
image = template.serialize()
tools = [
    vf.Tool(name=name, description=workload["description"], parameters=workload["parameters"])
    for name in workload["tools"]
]


class Orders(vf.MultiTurnEnv):
    async def setup_state(self, state):
        state["db"] = db = sqlite3.connect(":memory:", isolation_level=None)
        db.deserialize(image)
        db.row_factory = sqlite3.Row
        return state

    async def env_response(self, messages, state, **kwargs):
        results = []
        for call in messages[-1].tool_calls:
            rows = state["db"].execute(workload["tools"][call.name], [json.loads(call.arguments)["id"]])
            results.append(vf.ToolMessage(tool_call_id=call.id, content=json.dumps([dict(row) for row in rows])))
        return results

    @vf.stop
    async def replied(self, state):
        return bool(state["trajectory"]) and not state["trajectory"][-1]["completion"][-1].tool_calls


async def on_hold(state):
    db = state.pop("db")
    statuses = {db.execute(f"select status from {table} where id = 3").fetchone()[0] for table in workload["held"]}
    db.close()
    return float(statuses == {"hold"})


requests = workload["requests"]
system = {"role": "system", "content": workload["policy"]}
prompts = [[system, {"role": "user", "content": requests[n % len(requests)]}] for n in range(trials)]
env = Orders(eval_dataset=Dataset.from_dict({"prompt": prompts}), tool_defs=tools, rubric=vf.Rubric(funcs=[on_hold]))
os.environ["BENCHMARK_KEY"] = "none"
results = asyncio.run(
    env.evaluate(
        vf.ClientConfig(api_base_url=url, api_key_var="BENCHMARK_KEY"),
        "agent",
        max_concurrent=in_flight,
        results_path=log_folder,
        save_results=True,
        push_to_hf_hub=False,
        on_start=lambda *_: None,
        on_progress=lambda *_: None,
    )
)
print(round(sum(output["reward"] for output in results["outputs"])))
