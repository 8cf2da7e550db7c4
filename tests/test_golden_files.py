"""Public and stored formats match the files in tests/golden/.

A failure means that a client, a stored row or a node of another version would see a difference. If that is
intended, run the test with UPDATE_GOLDEN_FILES=1 and describe the change in CHANGELOG.md.
"""

import ast
import json
import os
from pathlib import Path

import click
import pytest
from pydantic import TypeAdapter

from cli.main import run_cli
from hub.cdr.events import CallEvent
from hub.cluster.call_contexts import CallMetadata, PbxAnnotation, PbxCallUpdate, StreamResult
from hub.cluster.node_registry import NodeInfo, RejectedCall
from hub.cluster.test_calls import TestCallRequest
from hub.config.snapshot import ConfigSnapshot
from hub.monitoring import metrics as monitoring_metrics
from hub.monitoring.process_registry import ProcessInfo
from hub.monitoring.provider_health import ProviderFailure
from hub.services.health.metrics_collector import ClusterMetricsCollector
from hub.transcription import messages
from hub.transcription.live_call_store import LiveCall, LiveUtterance
from webapp.api import API_BLUEPRINTS
from webapp.api.framework import openapi

ROOT = Path(__file__).parents[1]
GOLDEN_DIRECTORY = ROOT / "tests" / "golden"
SOURCE_PACKAGES = ("cli", "hub", "media", "webapp", "workers")

STORED_TYPES = {
    "config_snapshot": ConfigSnapshot,
    "call_event": CallEvent,
    "call_context": tuple[CallMetadata, PbxCallUpdate, PbxAnnotation, StreamResult],
    "live_call": tuple[LiveCall, LiveUtterance],
    "provider_failure": ProviderFailure,
    "process": ProcessInfo,
    "node": NodeInfo,
    "rejected_call": RejectedCall,
    "test_call": TestCallRequest,
}


def assert_matches_golden_file(name, actual):
    path = GOLDEN_DIRECTORY / f"{name}.json"
    actual_text = json.dumps(actual, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
    if os.environ.get("UPDATE_GOLDEN_FILES"):
        path.write_text(actual_text)
    assert json.loads(actual_text) == json.loads(path.read_text())


def normalize_schema(schema):
    """Return `schema` without what is not stored: titles, descriptions and the names of Python classes."""
    definitions = schema.get("$defs", {})
    indexes = {}
    normalized_definitions = []

    def normalize(node, is_property_map=False):
        if isinstance(node, list):
            return [normalize(element) for element in node]
        if isinstance(node, dict):
            ignored = () if is_property_map else ("title", "description", "$defs")
            return {
                key: normalize(value, key == "properties" and not is_property_map)
                for key, value in sorted(node.items())
                if key not in ignored
            }
        if isinstance(node, str) and node.startswith("#/$defs/"):
            if node not in indexes:
                indexes[node] = len(indexes)
                normalized_definitions.append(None)
                normalized_definitions[indexes[node]] = normalize(definitions[node.removeprefix("#/$defs/")])
            return f"#/$defs/{indexes[node]}"
        return node

    return normalize(schema) | {"$defs": normalized_definitions}


def collect_string_templates():
    """Return every string literal in the source, with `*` in place of each f-string field."""
    templates = set()
    for package in SOURCE_PACKAGES:
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.JoinedStr):
                    parts = (part.value if isinstance(part, ast.Constant) else "*" for part in node.values)
                    templates.add("".join(parts))
                elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                    templates.add(node.value)
    return templates


def describe_command(command):
    return {
        "options": sorted(
            name for option in command.params if isinstance(option, click.Option) for name in option.opts
        ),
        "commands": {
            name: describe_command(child) for name, child in getattr(command, "commands", {}).items()
        },
    }


def test_openapi_document():
    document = openapi.build_document(API_BLUEPRINTS)
    del document["info"]["version"]
    assert_matches_golden_file("openapi", document)


def test_live_transcription_schema():
    assert_matches_golden_file("live_transcription_schema", messages.build_message_schema())


@pytest.mark.parametrize("name", STORED_TYPES)
def test_stored_json_schema(name):
    schema = TypeAdapter(STORED_TYPES[name]).json_schema()
    assert_matches_golden_file(f"{name}_schema", normalize_schema(schema))


def test_metric_names_types_and_labels(session):
    # A metric without samples has its label names only in this private attribute.
    counters = monitoring_metrics.registry._collector_to_names
    counter_labels = {counter._name: counter._labelnames for counter in counters}
    metrics = {
        metric.name: [metric.type, *getattr(metric, "_labelnames", counter_labels.get(metric.name))]
        for metric in ClusterMetricsCollector().collect()
    }
    assert_matches_golden_file("metrics", metrics)


def test_command_and_option_names():
    assert_matches_golden_file("commands", describe_command(run_cli))


@pytest.mark.parametrize("name", ["redis_keys", "key_derivation_purposes"])
def test_shared_string_is_still_in_the_source(name):
    """These two files are edited by hand."""
    expected = set((GOLDEN_DIRECTORY / f"{name}.txt").read_text().splitlines())
    assert expected - collect_string_templates() == set()
