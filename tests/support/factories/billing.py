"""Helpers that set the price list, and a tenant's prices and limits."""

from hub.config.billing import PriceList
from hub.config.tenant import TenantProfile
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from hub.services.usage import prices


def save_prices(session, *price_rows, **fields):
    prices.save_price_list(session, OPERATOR_ACTOR, PriceList.parse({"prices": price_rows, **fields}))


def update_tenant_profile(tenant_scope, **fields):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_profile(TenantProfile.parse(tenant_scope.tenant.document | fields))
