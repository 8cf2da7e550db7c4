"""The settings for the tickets created from an agent's calls, and their queues, categories and priorities."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from hub.config.tools.base import Identifier, ToolCondition
from hub.schema.base import (
    ConfigModel,
    Email,
    Name,
    NamedResource,
    ResourceRef,
    SingleLineStr,
    ValidationIssue,
    iter_duplicate_indexes,
)
from hub.schema.provider_scopes import ProviderCapability


class TicketQueue(NamedResource):
    kind = "ticket_queues"
    noun = "ticket queue"

    email: Email = Field("", title="E-mail", description="Each ticket that enters the queue is sent here.")


class TicketCategory(NamedResource):
    kind = "ticket_categories"
    noun = "ticket category"


class TicketPriority(NamedResource):
    kind = "ticket_priorities"
    noun = "ticket priority"


class TicketVariant(ConfigModel):
    key: Identifier = Field(title="Key", description="Such as unresolved.")
    subject: Name = Field(title="Subject")
    queue: Annotated[SingleLineStr, ResourceRef(TicketQueue.kind)] = Field("", title="Ticket queue")
    category: Annotated[SingleLineStr, ResourceRef(TicketCategory.kind)] = Field("", title="Category")
    priority: Annotated[SingleLineStr, ResourceRef(TicketPriority.kind)] = Field("", title="Priority")
    when: ToolCondition = Field(
        "", title="When to create it", description="Leave empty for the default variant."
    )


class TicketConfig(ConfigModel):
    variants: list[TicketVariant] = Field([], max_length=30, title="Variants")
    provider: Annotated[SingleLineStr, ResourceRef("providers", (ProviderCapability.TEXT,))] = Field(
        "", title="AI provider", description="Reads the call afterwards. Leave empty for the agent's own."
    )
    model: SingleLineStr = Field("", title="Model", description="Leave empty for the provider's default.")

    @property
    def default_variant(self) -> TicketVariant | None:
        return next((variant for variant in self.variants if not variant.when), None)

    def iter_issues(self) -> Iterator[ValidationIssue]:
        for index in iter_duplicate_indexes(variant.key for variant in self.variants):
            yield ValidationIssue(("variants", index, "key"), "Another variant has this key.")
        for index, variant in enumerate(self.variants):
            if not variant.when and variant is not self.default_variant:
                yield ValidationIssue(
                    ("variants", index, "when"),
                    "Only one variant can be the default. Say when to create this one.",
                )
