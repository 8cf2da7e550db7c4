"""Check results, and their Markdown table."""

from typing import NamedTuple

TABLE_HEADER = "| Injected fault | Check | Measured | Passed |\n|---|---|---|---|"


class CheckResult(NamedTuple):
    name: str
    measurement: str
    passed: bool


def format_table_rows(fault: str, results: list[CheckResult]) -> str:
    return "\n".join(
        f"| {'' if index else fault} | {name} | {measurement} | {'Yes' if passed else '**No**'} |"
        for index, (name, measurement, passed) in enumerate(results)
    )
