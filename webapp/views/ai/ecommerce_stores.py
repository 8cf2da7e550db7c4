"""AI Hub → Stores."""

from flask.typing import ResponseReturnValue

from hub.config.tools.ecommerce import OnlineStore
from hub.core.errors import ToolError
from hub.db.tables import ResourceRow
from hub.ecommerce.registry import STORE_CLIENTS
from hub.schema.base import InvalidInputError
from hub.services import resource_tests
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_tenant_scope
from webapp.forms.form import ModelForm
from webapp.views import crud

blueprint = ProtectedBlueprint("stores", tenant=ADMIN_ROLES)


def _render_list() -> str:
    return crud.render_list(OnlineStore, platforms=STORE_CLIENTS)


def _handle_edit(row: ResourceRow | None) -> ResponseReturnValue:
    form = _build_form(row)
    platform = STORE_CLIENTS.get(form.values.get("platform", ""))
    return crud.handle_form(form, row, "stores/edit.html", platform=platform)


crud.register_crud_views(blueprint, OnlineStore, "/stores", list_view=_render_list, edit_view=_handle_edit)


@blueprint.post("/stores/new/try")
@blueprint.post("/stores/<id:id>/try")
def check_store(id: int | None = None) -> str:
    row = crud.get_optional_row(OnlineStore, id)
    form = _build_form(row)
    try:
        return render_store_test(crud.parse_unsaved_connection(form, row.resource if row else None))
    except InvalidInputError as error:
        return crud.render_test_result(form.format_issue(error.issues[0]))


def render_store_test(store: OnlineStore) -> str:
    try:
        statuses = resource_tests.list_order_statuses(get_tenant_scope(), store)
    except ToolError as error:
        return crud.render_test_result(str(error))
    return crud.render_test_result(
        f"The store answered. Its statuses are: {', '.join(statuses)}.", succeeded=True
    )


def _build_form(row: ResourceRow | None) -> ModelForm[OnlineStore]:
    form = crud.build_form(OnlineStore, row)
    if form.target == "platform":
        form.values["url"] = ""
    return form
