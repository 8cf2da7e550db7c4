"""The data set's tenants: `acme`, with every kind of resource, and many small ones."""

from dataclasses import replace

from sqlalchemy import insert

from hub.cdr.events import DtmfEvent, ToolCallEvent, UtteranceEvent
from hub.config.webhooks import Webhook
from hub.db.tables import ResourceRow, Role, TenantRow, UserRow
from hub.services.accounts import users
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.tenant_config.transaction import edit_tenant_config
from tests.support.factories import all_resources, sample_data
from tests.support.lookups import find_resource_row, find_user_row

TENANT_COUNT = 500
EXTENSION_COUNT = 200
USERS = {"root": Role.SYSTEM_ADMIN, "owner": Role.TENANT_ADMIN, "clerk": Role.END_USER}


def create_large_tenant(session):
    """Create `acme` and its users. Return its scope, and the resource IDs used in routes."""
    tenant_scope = sample_data.create_sample_tenant(session, "acme", "+15550100")
    for name, role in USERS.items():
        account = users.UserAccount(name=name.title(), username=name, role=role)
        users.create_user(
            session, OPERATOR_ACTOR, account, None if role is Role.SYSTEM_ADMIN else tenant_scope.tenant
        )
        users.change_password(session, find_user_row(session, name), "for this benchmark only")
    return tenant_scope, all_resources.create_all_resources(tenant_scope, sample_data.VENDOR_URL)


def add_small_tenants(session, count):
    """Add a template tenant and `count` copies of it.

    Each has two providers, an agent, a trunk, a DID and a webhook, and each copy has an admin.
    """
    template = sample_data.create_sample_tenant(session, "small", "+15559999")
    with edit_tenant_config(template, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(Webhook(name="CRM", url=sample_data.VENDOR_URL, events=["call.ended"]))
    resources = [_get_column_values(row) for row in template.list_resources()]
    admin = _get_column_values(find_user_row(session, "owner"))
    for index in range(count):
        slug = f"t{index}"
        did = f"+1556{index:07}"
        profile = template.tenant.document | {"tenant": slug, "name": f"Tenant {index}"}
        tenant = TenantRow(slug=slug, document=profile, revision=1)
        session.add(tenant)
        session.flush()
        tenant_resources = [
            _copy_with_number(resource, did) if resource["kind"] == "dids" else resource
            for resource in resources
        ]
        session.execute(
            insert(ResourceRow), [resource | {"tenant_id": tenant.id} for resource in tenant_resources]
        )
        session.execute(insert(UserRow), [admin | {"tenant_id": tenant.id, "username": slug}])


def add_extensions(tenant_scope, count):
    template = _get_column_values(find_resource_row(tenant_scope, "203"))
    tenant_scope.session.execute(
        insert(ResourceRow), [_copy_with_number(template, str(3000 + index)) for index in range(count)]
    )


def create_hour_long_call():
    """Create a call with one turn and sixty vendor events every eight seconds. Return its ID."""
    events = [sample_data.build_agent_joined_event("Reception")]
    for at in range(0, 3600, 8):
        events += [sample_data.build_vendor_event(at, f"event_{at}_{index}") for index in range(60)]
        events.append(
            UtteranceEvent(at=at, until=at + 3, speaker="caller", text="When are you open on Saturday?")
        )
        events.append(
            UtteranceEvent(at=at + 4, until=at + 7, speaker="agent", text="From ten to four. " * 4, delay=1.0)
        )
        if at % 80 == 0:
            events.append(DtmfEvent(at=at + 7, key="1"))
            events.append(
                ToolCallEvent(at=at + 3, until=at + 4, name="search_knowledge", arguments="{}", result="{}")
            )
    return sample_data.create_call("acme", [*events, replace(sample_data.AGENT_CALL_EVENTS[-1], at=3600)])


def _get_column_values(row):
    names = (attribute.key for attribute in row.__mapper__.column_attrs)
    return {name: getattr(row, name) for name in names if name != "id"}


def _copy_with_number(resource, number):
    return resource | {"key": number, "document": resource["document"] | {"number": number}}
