import pytest

from engine.suites.tau2.calculator import check_expression
from tests.tau2.reference import graded


@pytest.mark.parametrize(
    "expression",
    [
        "9**9**9",
        "(-9)**9**9",
        "(9**999)**999",
        "9**((10**300 + 10**200) - 10**300)",
        "(9**9**9)()",
        "9" * 600 + "*" + "9" * 600,
    ],
)
def test_what_would_take_long_is_refused(expression):
    with pytest.raises(ValueError, match=r"too large|Invalid|longer than"):
        check_expression(expression)


@pytest.mark.anyio
@pytest.mark.parametrize("task", ["tau2/airline/0", "tau2/retail/0"])
async def test_a_huge_power_is_a_tool_error_and_other_sums_are_upstreams(cases, task):
    expressions = ["9**9**9", " 2 ** 10 - 1", "1.5 * (2 + 1)", "1 / 0", "1,000"]
    _, evidence = await graded(cases[task], [("assistant", "calculate", {"expression": each}) for each in expressions])
    assert [(message.text, message.error) for message in evidence.messages if message.role == "tool"] == [
        ("Error: The result is too large", True),
        ("1023.0", False),
        ("4.5", False),
        ("Error: division by zero", True),
        ("Error: Invalid characters in expression", True),
    ]
