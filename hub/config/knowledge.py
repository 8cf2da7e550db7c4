"""The knowledge base: its directories, articles, embedding model and search options."""

from typing import Annotated, Literal

from pydantic import Field

from hub.config.tools.base import ToolCondition, ToolPhrases
from hub.schema.base import (
    ChoiceLabels,
    ConfigModel,
    MultilineStr,
    Name,
    NamedResource,
    ResourceRef,
    SingleLineStr,
    TextArea,
)

_CONTENT_LABELS = {"fragment": "Best fragment (faster)", "article": "Full article (more complete)"}


class KnowledgeDirectory(NamedResource):
    kind = "directories"
    noun = "directory"


class Article(ConfigModel):
    directory: Name = Field("General", title="Directory")
    title: Name = Field(title="Title")
    text: Annotated[MultilineStr, TextArea(12)] = Field(
        min_length=1,
        max_length=1_000_000,
        title="Text",
        description="Short sections under headings work best. Start a heading with #.",
    )


class EmbeddingsConfig(ConfigModel):
    provider: Annotated[SingleLineStr, ResourceRef("providers")] = Field("", title="Embeddings from")
    model: SingleLineStr = Field(
        "",
        title="Embedding model",
        description="Leave empty for the usual one. A change indexes everything again.",
    )


class SearchOptions(ConfigModel):
    """The directories that a search covers, and the number and extent of its results."""

    directories: Annotated[list[Name], ResourceRef(KnowledgeDirectory.kind)] = Field(
        [], max_length=200, title="Directories", description="Tick none to search them all."
    )
    articles: int = Field(3, ge=1, le=10, title="Number of articles")
    content: Annotated[Literal["fragment", "article"], ChoiceLabels(_CONTENT_LABELS)] = Field(
        "fragment", title="Content scope"
    )


class KnowledgeSearchConfig(ToolPhrases, SearchOptions):
    enabled: bool = Field(
        True, title="Search the knowledge base", description="Applies once the tenant has articles."
    )
    when: ToolCondition = Field(
        "The caller asks about the company, its products, prices, hours or rules.",
        title="When to search it",
    )
