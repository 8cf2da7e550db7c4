import copy

import pytest

from hub.config.tenant import RESOURCE_CLASSES, TenantConfig, TenantProfile


@pytest.fixture
def tenant():
    return TenantConfig(tenant="acme", name="Acme", country="GB", dids=[{"number": "+442079460958"}])


def test_each_resource_list_is_named_after_its_kind():
    resource_fields = [name for name in TenantConfig.model_fields if name not in TenantProfile.model_fields]
    assert list(RESOURCE_CLASSES) == resource_fields


def test_the_index_is_built_once(tenant):
    assert tenant.number_plan is tenant.number_plan


@pytest.mark.parametrize("deep", [False, True])
def test_a_copy_has_its_own_index(tenant, deep):
    assert "02079460958" in tenant.index.dids_by_variant
    assert list(tenant.number_plan) == ["442079460958"]
    assert tenant.model_copy(update={"dids": []}, deep=deep).number_plan == {}
    assert "02079460958" not in tenant.model_copy(update={"country": "PL"}, deep=deep).index.dids_by_variant


def test_the_index_is_not_part_of_the_models_value(tenant):
    unindexed = copy.copy(tenant)
    assert tenant.find_resource("dids", "+442079460958")
    assert tenant == unindexed
    assert list(dict(tenant)) == list(TenantConfig.model_fields)
