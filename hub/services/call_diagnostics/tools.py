"""Findings from failed tool calls."""

from collections import defaultdict
from collections.abc import Iterator

import orjson

from hub.cdr.events import ToolCallEvent
from hub.db.tables import CallRow
from hub.services.call_diagnostics.findings import CallFinding, format_repeat_count

MAX_EVIDENCE_CHARS = 300
# Any other status, such as 404, may be a valid answer.
FAILING_STATUSES = (401, 403, 408, 429, *range(500, 600))


def iter_tool_findings(call: CallRow) -> Iterator[CallFinding]:
    failures: dict[str, list[tuple[ToolCallEvent, str]]] = defaultdict(list)
    for tool_call in call.entries:
        if (
            isinstance(tool_call, ToolCallEvent)
            and not tool_call.refused
            and (failure := _describe_failure(tool_call))
        ):
            failures[tool_call.name].append((tool_call, failure))
    for name, [(first_call, evidence), *repeats] in failures.items():
        hint = "Test it on its page, and look in its server's log."
        summary = f"The tool {first_call.label or name} failed."
        evidence += format_repeat_count(1 + len(repeats))
        yield CallFinding("impaired", "tool", name, summary, evidence, hint, first_call.at)


def _describe_failure(tool_call: ToolCallEvent) -> str:
    try:
        result = orjson.loads(tool_call.result)
    except ValueError:
        result = None
    fields = result if isinstance(result, dict) else {}
    if tool_call.failed:
        return str(fields.get("error") or tool_call.result or "It gave no reason.")[:MAX_EVIDENCE_CHARS]
    # The result format of an HTTP tool.
    if fields.keys() == {"status", "body"} and fields["status"] in FAILING_STATUSES:
        return f"It answered with HTTP {fields['status']}."
    return ""
