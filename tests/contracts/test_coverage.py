"""Every vendor has contract cases and a row in the provider guide."""

import re
from pathlib import Path

import pytest

from hub.providers.registry import VENDORS
from hub.schema.provider_scopes import ProviderCapability
from tests.contracts.cases import list_all_cases

# The built-in provider has no external service. tests/workers/models tests and probes its real models.
COVERED_ELSEWHERE = {"builtin"}


@pytest.mark.parametrize("key", sorted(VENDORS.keys() - COVERED_ELSEWHERE))
def test_each_scope_of_a_vendor_has_a_case(key):
    covered_scopes = {case.scope for case in list_all_cases() if case.vendor == key}
    assert covered_scopes == set(VENDORS[key].info.scopes), (
        f"tests/contracts/vendors/{key}.py needs a case for each scope"
    )


@pytest.mark.parametrize("key", VENDORS)
def test_provider_guide_lists_the_capabilities_and_how_they_were_verified(key):
    guide = (Path(__file__).parents[2] / "docs/guides/providers.md").read_text("utf-8")
    [row] = re.findall(rf"^\|[^|]+\| `{key}` \|(.*)\|$", guide, re.MULTILINE)
    *capability_cells, verification_cell = (cell.strip() for cell in row.split("|"))
    columns = (
        ProviderCapability.STS,
        ProviderCapability.REALTIME_STT,
        ProviderCapability.STT,
        ProviderCapability.TTS,
        ProviderCapability.TEXT,
    )
    assert {scope for scope, cell in zip(columns, capability_cells, strict=True) if cell} == set(
        VENDORS[key].info.scopes
    )
    assert verification_cell
