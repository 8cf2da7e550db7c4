"""API tokens: a tenant's, or the system tokens at system level."""

from datetime import datetime

from pydantic import Field

from hub.db.tables import ApiTokenRow
from hub.services.accounts import api_tokens
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel
from webapp.auth.permissions import get_actor, get_current_tenant
from webapp.core.database import session

blueprint = ApiBlueprint("tokens", "API tokens", system=True)


class TokenResponse(ResponseModel):
    id: int
    name: str
    access: api_tokens.TokenAccess
    created_at: datetime
    last_used_at: datetime | None = Field(description="To within five minutes.")


class CreatedTokenResponse(TokenResponse):
    token: str = Field(description="Shown once.")


@blueprint.get("/tokens", operation_id="tokens_index")
def list_tokens(query: PaginationQuery) -> PageResponse[TokenResponse]:
    """List the tokens."""
    return paginate_by_id(
        query,
        api_tokens.select_api_tokens(get_current_tenant()),
        ApiTokenRow.id,
        TokenResponse.model_validate,
    )


@blueprint.post("/tokens", operation_id="tokens_create", status=201)
def create_token(body: api_tokens.TokenSettings) -> CreatedTokenResponse:
    """Make a token."""
    row, token = api_tokens.issue_api_token(session, get_actor(), get_current_tenant(), body)
    return CreatedTokenResponse(**dict(TokenResponse.model_validate(row)), token=token)


@blueprint.delete("/tokens/<id:id>", operation_id="tokens_revoke")
def revoke_token(id: int) -> None:
    """Revoke a token, at once."""
    api_tokens.revoke_api_token(session, get_actor(), get_current_tenant(), id)
