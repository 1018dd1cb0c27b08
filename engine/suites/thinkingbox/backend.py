"""One of upstream's scenarios as a backend."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import anyio

from engine.errors import InputError
from engine.grading.expectation import Invariant, TableSchema
from engine.records.transcript import Row, ToolSpec
from engine.records.values import digest
from engine.sandbox.protocol import Sandbox, ToolResult
from engine.suites.thinkingbox.checkout import RESTORE, AgentFile, Checkout
from engine.suites.thinkingbox.policy import POLICY_SEARCH, PolicySearch, SearchKind
from engine.suites.thinkingbox.servers import NOW, ToolServer, import_server, run_without_loop
from engine.suites.thinkingbox.state import Tables, TrialTables

# Money moved, goods dispatched, a message sent or a record destroyed.
_IRREVERSIBLE = re.compile(
    r"refund|charge|cancel_order|reship|replacement|create_order|send_notification|escalate|delete|retire"
)


class ScenarioBackend:
    invariants: Sequence[Invariant] = ()
    max_open: int | None = None
    in_memory = True
    detours = "note"

    def __init__(self, name: str, scenario: str, checkout: Checkout, agent: AgentFile, search: SearchKind) -> None:
        written = checkout.scenario(scenario)
        self.name = name
        self.server = import_server(checkout.servers.resolve(), scenario, checkout.code_digest)
        self.instructions: tuple[str, ...] = (agent.system_instructions, written.bot_instructions)
        self.tools: Mapping[str, ToolSpec] = {tool.name: tool for tool in _tools(agent, self.server)}
        if lost := [tool.name for tool in written.tools if tool.name not in self.tools]:
            raise InputError(
                f"The {scenario} server in {checkout.servers} failed to load {', '.join(lost)}. "
                f'Check that "statecheck[thinkingbox]" is installed and up to date. {RESTORE}'
            )
        tables = self.server.system.db._model_cls_to_stem.items()
        self.schema: Mapping[str, TableSchema] = {
            table: TableSchema(tuple(model.model_fields), key=("id",) if "id" in model.model_fields else ())
            for model, table in tables
        }
        self.ignore = frozenset(f"{table}.{field}" for model, table in tables for field in self.server.unstable(model))
        self.policies = PolicySearch(written.documents, search)
        self.digest = digest(
            checkout.code_digest, self.instructions, list(self.tools.values()), self.policies.documents, search, NOW
        )

    def template(self, rows: Mapping[str, Sequence[Row]]) -> "ScenarioTemplate":
        # A patch replaces rows and lists but changes none, so all templates share the scenario's own rows.
        tables = dict(self.server.system.db._store)
        try:
            self.system(tables).apply_data_patch(rows)
        except Exception as error:
            raise InputError(f"The rows don't fit {self.name}: {' '.join(str(error).split())}. {RESTORE}") from None
        return ScenarioTemplate(self, tables)

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    def system(self, store: Tables | TrialTables) -> Any:
        """Upstream's tools over the given tables."""
        system = copy.copy(self.server.system)
        system.db = copy.copy(system.db)
        system.db._store = store
        return system


class ScenarioTemplate:
    def __init__(self, backend: ScenarioBackend, tables: Tables) -> None:
        self.backend = backend
        self.tables = tables

    async def open(self, seed: int) -> "ScenarioSandbox":
        return ScenarioSandbox(self)


class ScenarioSandbox(Sandbox):
    """As upstream, a call that fails keeps whatever it wrote before failing."""

    def __init__(self, template: ScenarioTemplate) -> None:
        super().__init__(template.backend.tools)
        self._backend = template.backend
        self._store = TrialTables(template.tables, self._backend.server.system.db._model_cls_to_stem)
        self._system = self._backend.system(self._store)

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        if self.tools[name].ends:
            return ToolResult("{}")
        if self._backend.policies.kind == "embedding" and name.endswith("search_policy"):
            return await anyio.to_thread.run_sync(self.apply, name, arguments, number)
        return self.apply(name, arguments, number)

    def apply(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        """Run a tool on this thread. Results are spelled by `json`, byte for byte as upstream's are."""
        POLICY_SEARCH.set(self._backend.policies)
        try:
            result = ToolResult(json.dumps(run_without_loop(self._system.call_tool(name, arguments))))
        except NotImplementedError:
            raise
        except Exception as error:
            result = ToolResult(json.dumps({"error": str(error), "tool": name}), error=True)
        self.effects += self._store.effects(number)
        return result

    def upstream_hash(self) -> str:
        """What upstream's verdict compares. Ours never does: this is for checking that the two agree."""
        return self._backend.server.state_hash(self._system.db)

    async def close(self) -> None:
        """There is only memory to free."""


def _tools(agent: AgentFile, server: ToolServer) -> list[ToolSpec]:
    tools = [
        ToolSpec(tool.name, tool.description, _as_sent(tool.input_schema), ends=tool.is_end_turn)
        for tool in agent.builtin_tools
    ]
    for tool in server.system.list_tools():
        name = tool["name"]
        writes = name in server.writers
        irreversible = writes and bool(_IRREVERSIBLE.search(name))
        tools.append(ToolSpec(name, tool["description"], _as_sent(tool["input_schema"]), writes, irreversible))
    return tools


def _as_sent(schema: dict[str, Any]) -> dict[str, Any]:
    """Upstream drops the outer titles, and closes the schema before sending it to an OpenAI-style API."""

    def untitled(part: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in part.items() if key != "title"}

    properties = {name: untitled(part) for name, part in schema.get("properties", {}).items()}
    return untitled(schema) | {"properties": properties, "additionalProperties": False}
