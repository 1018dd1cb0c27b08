"""One of upstream's domains as a backend."""

import copy
import re
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Literal

from engine.errors import InputError
from engine.grading.expectation import Invariant, Schema, TableSchema
from engine.records.transcript import Row, ToolSpec
from engine.records.values import digest
from engine.sandbox.protocol import Sandbox, ToolResult
from engine.suites.tau2.calculator import check_expression
from engine.suites.tau2.checkout import BANKING, Checkout
from engine.suites.tau2.prompts import UpstreamPrompts
from engine.suites.tau2.search import DocumentSearch
from engine.suites.tau2.state import KEY, CopiedTables, SharedTables, Tables
from engine.suites.tau2.upstream import RESTORE

Side = Literal["assistant", "user"]

# Money moved, or a booking or an order given up.
_IRREVERSIBLE = re.compile(r"^(book|cancel|exchange|return|refuel)_|send_certificate|make_payment")


@dataclass
class World:
    """Upstream's environment, which holds both sides' tools, and the tables under it."""

    environment: Any
    tables: Tables

    def copy(self) -> "World":
        return copy.deepcopy(self, self.tables.copies())


_IN_USE: ContextVar[Any] = ContextVar("tau2_environment")


def _next_bill_id() -> SimpleNamespace:
    """In place of telecom's random id, so that the same calls always make the same bill."""
    return SimpleNamespace(hex=digest(len(_IN_USE.get().tools.db.bills)))


class DomainBackend:
    ignore: frozenset[str] = frozenset()
    invariants: Sequence[Invariant] = ()
    max_open: int | None = None
    in_memory = True
    detours = "note"

    def __init__(self, domain: str, checkout: Checkout, prompts: UpstreamPrompts) -> None:
        self.name, self.domain = f"tau2-{domain}", domain
        try:
            environment = _load_environment(domain, checkout.modules)
        except Exception as error:
            problem = " ".join(f"{type(error).__name__}: {error}".split())[:300]
            raise InputError(f"{checkout.folder(domain)} can't be loaded ({problem}). {RESTORE}") from None
        self.world = World(environment, self._tables_of(environment))
        self.instructions: tuple[str, ...] = (prompts.for_agent(environment.policy),)
        toolkits: dict[Side, Any] = {"assistant": environment.tools, "user": environment.user_tools}
        owned = [(side, tool) for side, toolkit in toolkits.items() if toolkit for tool in _tools(toolkit)]
        self.tools: Mapping[str, ToolSpec] = {tool.name: tool for _, tool in owned}
        self.sides: Mapping[str, Side] = {tool.name: side for side, tool in owned}
        self.schema: Schema = dict.fromkeys(self.world.tables.names, TableSchema((KEY,), key=(KEY,)))
        self.digest = digest(checkout.code_digest, checkout.data_digests[domain], self.instructions, owned)

    def offered(self, side: Side) -> dict[str, ToolSpec]:
        return {name: tool for name, tool in self.tools.items() if self.sides[name] == side and tool.parameters}

    def template(self, rows: Mapping[str, Sequence[Row]]) -> "DomainTemplate":
        """Upstream's tasks add no rows as ours do: see `set_up`."""
        return DomainTemplate(self, self.world)

    def set_up(self, initial_state: Any, logged_reads: Collection[str]) -> "DomainTemplate":
        """The start of a task. Banking writes a row for a hidden lookup only if it is among `logged_reads`."""
        if not (initial_state or logged_reads):
            return self.template({})
        environment = self.world.copy().environment
        if logged_reads:
            environment.tools.set_read_log_allowlist(logged_reads)
        if initial_state:
            if self.domain != "telecom" and initial_state.initialization_actions:
                environment = copy.deepcopy(environment)  # they would write to the shared rows
            _IN_USE.set(environment)
            environment.set_state(initial_state.initialization_data, initial_state.initialization_actions, [])
        return DomainTemplate(self, World(environment, self._tables_of(environment)))

    def as_read(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    def _tables_of(self, environment: Any) -> Tables:
        if self.domain == "telecom":
            return CopiedTables(environment.tools.db, environment.user_tools.db)
        return SharedTables(environment.tools.db)


def _load_environment(domain: str, modules: Mapping[str, Any]) -> Any:
    module = modules[f"domains.{domain}.environment"]
    if domain == "telecom":
        modules["domains.telecom.tools"].uuid = SimpleNamespace(uuid4=_next_bill_id)
        environment = module.get_environment()
        # A task's set-up can spoil this, and upstream keeps it on the class, where all tasks would share it.
        environment.user_tools.default_vpn_details = copy.copy(environment.user_tools.default_vpn_details)
        return environment
    if domain != BANKING:
        return module.get_environment()
    retrieval = modules["domains.banking_knowledge.retrieval"]
    database, knowledge, variant = module.get_db(), module.get_knowledge_base(), retrieval.resolve_variant("bm25")
    search = DocumentSearch(knowledge.documents, variant.kb_search.top_k)
    return module.Environment(
        domain_name=BANKING,
        policy=retrieval.build_policy(variant, knowledge),
        tools=retrieval.KnowledgeToolsWithKBSearch(database, search),
        user_tools=module.KnowledgeUserTools(database),
    )


def _tools(toolkit: Any) -> Iterator[ToolSpec]:
    """Those that banking hides have no schema, and are offered to nobody."""
    schemas = {name: tool.openai_schema["function"] for name, tool in toolkit.get_tools().items()}
    for name in toolkit.tools:
        schema = schemas.get(name, {"description": "", "parameters": {}})
        writes, irreversible = toolkit.tool_mutates_state(name), bool(_IRREVERSIBLE.search(name))
        yield ToolSpec(name, schema["description"], schema["parameters"], writes, irreversible)


@dataclass
class DomainTemplate:
    backend: DomainBackend
    world: World

    async def open(self, seed: int) -> "DomainSandbox":
        return DomainSandbox(self)


class DomainSandbox(Sandbox):
    """As upstream, arguments are not validated, and a call that fails keeps whatever it wrote before failing."""

    def __init__(self, template: DomainTemplate) -> None:
        super().__init__(template.backend.tools)
        self._sides = template.backend.sides
        world = template.world.copy()
        self.environment, self._tables = world.environment, world.tables

    async def _run(self, name: str, arguments: dict[str, Any], number: int) -> ToolResult:
        return self.apply(name, arguments, number)

    def apply(self, name: str, arguments: dict[str, Any], number: int, *, sync: bool = True) -> ToolResult:
        """Run a tool. With `sync`, telecom's two databases then catch up with each other."""
        environment = self.environment
        _IN_USE.set(environment)
        toolkit = environment.user_tools if self._sides[name] == "user" else environment.tools
        watching = self._tables.writing(self.effects, number) if self.tools[name].writes else nullcontext()
        with warnings.catch_warnings(action="ignore"), watching:  # pydantic warns of each value of the wrong type
            try:
                if name == "calculate":
                    check_expression(arguments.get("expression"))
                result = getattr(toolkit, name)(**arguments)  # its own dispatch would bind every tool, twice
                if sync:
                    environment.sync_tools()
            except Exception as error:
                return ToolResult(f"Error: {error}", error=True)
            return ToolResult(environment.to_json_str(result))

    async def close(self) -> None:
        """There is only memory to free."""
