"""From a checkout to a Suite.

Task ids are upstream's `<file>.py:<function>`. A family is the group in a task's name, such as `tb-retail/ST002`.

  domain         ids start with           tasks  tools
  tb-retail      sandbox_external_retail  98     33
  tb-travel      external_booking         104    38
  tb-insurance   sandbox_auto_insurance   100    33
  tb-neobank     sandbox_neobank          104    32
  tb-consulting  sandbox_consulting       101    27

A conversation ends when the agent says <DONE>, calls the built-in injection alert, or has answered the user's tenth
reply. The user can't end it. Thirty tasks also have rubrics about the agent's last message.

Neither checkout is written to. The data's needs no `.git`, and the framework's need not be installed.
"""

import re
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from engine.errors import InputError
from engine.records.importers.thinkingbox import family_of
from engine.suites.protocol import Limits, Suite
from engine.suites.settings import SuiteSettings
from engine.suites.task import Call, Task
from engine.suites.thinkingbox.backend import ScenarioBackend
from engine.suites.thinkingbox.case import GoldenCase
from engine.suites.thinkingbox.checkout import RESTORE, Checkout, TaskDocstring
from engine.suites.thinkingbox.policy import SearchKind
from engine.suites.thinkingbox.prompts import FrameworkPrompts, OwnPrompts
from engine.suites.thinkingbox.release import provenance
from engine.suites.thinkingbox.servers import NOW

_BACKENDS = {
    "sandbox_external_retail": "tb-retail",
    "external_booking_v1": "tb-travel",
    "sandbox_auto_insurance": "tb-insurance",
    "sandbox_neobank_support_v1": "tb-neobank",
    "sandbox_consulting": "tb-consulting",
}
_EXTRAS = {
    "thinkingbox": ("odata_query", "pydantic", "yaml"),
    "embedding": ("huggingface_hub", "safetensors", "tokenizers"),
}
_LIMITS = Limits(turns=10, steps=250, seconds=3600.0)

_SEARCH_NOTES = {
    "keyword": "Policy search ranks by keywords (BM25), not by Typesense's e5-small embedding. Agents may read other "
    "policies, so pass rates are not strictly comparable with published ones.",
    "embedding": "Policy search ranks by the e5-small-v2 embedding alone; upstream asks Typesense for a hybrid of "
    "keywords and its own e5-small. The order and scores of results can differ.",
}
_OWN_PROMPTS_NOTE = "The simulated user and the judge have statecheck's prompts. Set `framework` to use upstream's."
_STANDING_NOTES = (
    f"The two retail tools that read the real clock read {NOW:%Y-%m-%d %H:%M} UTC, the time that the prompts state.",
    "Unlike upstream, an agent's steps and time are capped, the judge doesn't see <DONE>, an unknown tool or "
    "unparsable arguments get statecheck's error text, and Anthropic's API too gets additionalProperties: false.",
)


def load(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    framework = beside / Path(settings.framework).expanduser() if settings.framework else None
    return load_checkout(settings.folder(beside, where), framework=framework, search=settings.search)


def load_checkout(path: Path, *, framework: Path | None = None, search: SearchKind = "keyword") -> Suite:
    """The tasks of a thinkingbox-data checkout. `framework` is a thinkingbox checkout, for its prompts."""
    _require("thinkingbox", 'kind = "thinkingbox"')
    if search == "embedding":
        _require("embedding", 'search = "embedding"')
    _require_pydantic()
    checkout = Checkout(path)
    files = [path / "dataset", path / "releases", path / "servers"]
    if framework:
        files.append(framework / "thinkingbox")
    prompts = FrameworkPrompts(framework) if framework else OwnPrompts()
    suite = Suite(files=files, prompts=prompts, limits=_LIMITS, evaluation_only=True)
    agent = checkout.agent()
    backends = {
        scenario: ScenarioBackend(name, scenario, checkout, agent, search) for scenario, name in _BACKENDS.items()
    }
    cases = [_case(task_id, file, entry, backends, suite) for task_id, file, entry in checkout.tasks()]
    suite.cases.extend(cases)
    prompt_notes = () if framework else (_OWN_PROMPTS_NOTE,)
    suite.notes = (*provenance(checkout, cases), _SEARCH_NOTES[search], *prompt_notes, *_STANDING_NOTES)
    return suite


def _case(
    task_id: str, file: Path, entry: TaskDocstring, backends: dict[str, ScenarioBackend], suite: Suite
) -> GoldenCase:
    name = task_id.partition(":")[2]
    if len(entry.init) != 1 or not entry.init.keys() <= backends.keys():
        raise InputError(f"{file}, {name} must set up exactly one of {', '.join(backends)}. {RESTORE}")
    [(scenario, setup)] = entry.init.items()
    backend = backends[scenario]
    reference = tuple(Call(call.tool, call.parameters) for call in setup.golden_test_case.tool_interactions)
    if unknown := [call.tool for call in reference if call.tool not in backend.tools]:
        raise InputError(f"{file}, {name} calls {unknown[0]}, which {scenario} does not have. {RESTORE}")
    task = Task(
        name=name,
        request=entry.query,
        facts=entry.user_context,
        rows=setup.data_patch,
        reference=reference,
        reply="I have dealt with your request.",
        rubrics=tuple(setup.rubrics_yesno or ()),
    )
    return GoldenCase(task_id, family_of(task_id, backend.name), task, backend, suite, str(file))


def _require(extra: str, setting: str) -> None:
    if missing := [module for module in _EXTRAS[extra] if find_spec(module) is None]:
        raise InputError(
            f'{setting} needs {", ".join(missing)}, which Python can\'t find. Run: pip install "statecheck[{extra}]"'
        )


def _require_pydantic() -> None:
    version = metadata.version("pydantic")
    if [int(part) for part in re.findall(r"\d+", version)[:2]] < [2, 10]:
        raise InputError(
            f"ThinkingBox-Bench needs pydantic 2.10 or later, and this is {version}, with which its tools go wrong "
            'silently. Run: pip install --upgrade "pydantic>=2.10"'
        )
