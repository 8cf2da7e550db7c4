"""Knowledge base articles, uploads and search. Directories are served by the generic resource routes."""

from flask import url_for
from pydantic import Field
from sqlalchemy.orm import defer

from hub.config.agent.agent import Agent
from hub.config.knowledge import Article, SearchOptions
from hub.db.search.substring import match_name
from hub.db.tables import ArticleRow
from hub.schema.base import ConfigModel, InvalidInputError, MultilineStr, Name, SingleLineStr, ValidationIssue
from hub.services.articles import service as article_service
from hub.services.articles import uploads
from hub.services.knowledge import indexing, retrieval
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.api import jobs, resources
from webapp.api.framework import request_body
from webapp.api.framework.pagination import PageResponse, PaginationQuery, paginate_by_id
from webapp.api.framework.routing import ApiBlueprint, ResponseModel, set_location_header
from webapp.auth.permissions import get_actor, get_tenant_scope
from webapp.core.database import session

blueprint = ApiBlueprint("knowledge", "Knowledge base")


class ArticleListQuery(PaginationQuery):
    directory: SingleLineStr = ""
    title: SingleLineStr = Field("", description="A part of it.")


class KnowledgeSearchQuery(ConfigModel):
    question: MultilineStr = Field(min_length=1, max_length=retrieval.MAX_QUERY_CHARS)
    agent: SingleLineStr = Field("", description="Search as this agent does. Without one, all is searched.")


class ArticleRequest(Article):
    id: int | None = Field(None, description="Ignored, so that an article can be sent back.")


class DocumentUploadRequest(request_body.MultipartBody):
    max_file_bytes = uploads.MAX_DOCUMENT_BYTES

    file: request_body.UploadedFile
    directory: Name = Field("General", description="It is made if it is missing.")


class ArticleSummaryResponse(ResponseModel):
    id: int
    directory: str
    title: str
    size: int = Field(description="In characters.")
    source: str = Field(description="The name of the uploaded file that it is, if it is unchanged.")


class ArticleResponse(ResponseModel):
    id: int
    directory: str
    title: str
    text: str


class KnowledgeSearchResponse(ResponseModel):
    items: list[retrieval.KnowledgeResult] = Field(description="Best first.")


class IndexingProgressResponse(ResponseModel):
    done: int
    total: int


@blueprint.get("/articles", operation_id="knowledge_index")
def list_articles(query: ArticleListQuery) -> PageResponse[ArticleSummaryResponse]:
    """List the articles, without their text."""
    rows = get_tenant_scope().select(ArticleRow).options(defer(ArticleRow.text))
    rows = rows.where(match_name(ArticleRow.title, query.title))
    rows = rows.filter_by(directory=query.directory) if query.directory else rows
    return paginate_by_id(query, rows, ArticleRow.id, ArticleSummaryResponse.model_validate)


@blueprint.post("/articles", operation_id="knowledge_create", status=201)
def create_article(body: ArticleRequest) -> ArticleResponse:
    """Add an article, and its directory if that is missing."""
    article = _save_article(body, None)
    set_location_header(url_for(".get_article", id=article.id))
    return article


@blueprint.get("/articles/<id:id>", operation_id="knowledge_show")
def get_article(id: int) -> ArticleResponse:
    """Read an article."""
    return ArticleResponse.model_validate(get_tenant_scope().get_row(ArticleRow, id=id))


@blueprint.put("/articles/<id:id>", operation_id="knowledge_replace")
def replace_article(id: int, body: ArticleRequest) -> ArticleResponse:
    """Replace an article."""
    return _save_article(body, id)


@blueprint.delete("/articles/<id:id>", operation_id="knowledge_delete")
def delete_article(id: int) -> None:
    """Delete an article."""
    with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
        article_service.delete_article(transaction, get_tenant_scope().get_row(ArticleRow, id=id))


@blueprint.post("/knowledge/uploads", operation_id="knowledge_upload", status=202)
def upload_document(body: DocumentUploadRequest) -> jobs.JobResponse:
    """Upload a file, to become an article.

    The answer is its job, which is gone once the article is there.
    """
    if not body.file.filename:
        raise InvalidInputError(
            ValidationIssue(("file",), "Send it with its name, whose ending tells its format.")
        )
    directory = uploads.get_or_create_directory(get_tenant_scope(), get_actor(), body.directory)
    job = jobs.serialize_job(
        uploads.enqueue_document_upload(
            get_tenant_scope(), get_actor(), directory, body.file.filename, body.file.stream
        )
    )
    set_location_header(url_for("api.jobs.get_job", id=job.id))
    return job


@blueprint.get("/knowledge/search", operation_id="knowledge_search", makes_outbound_request=True)
def search_knowledge(query: KnowledgeSearchQuery) -> KnowledgeSearchResponse:
    """See what an agent would find for a question."""
    search_options = resources.load_resource(Agent, query.agent).knowledge if query.agent else SearchOptions()
    return KnowledgeSearchResponse(
        items=retrieval.search_knowledge(get_tenant_scope(), query.question, search_options)
    )


@blueprint.get("/knowledge/progress", operation_id="knowledge_progress")
def get_indexing_progress() -> IndexingProgressResponse:
    """See how many of the articles' characters are indexed by meaning."""
    done, total = indexing.get_indexing_progress(get_tenant_scope())
    return IndexingProgressResponse(done=done, total=total)


def _save_article(body: ArticleRequest, id: int | None) -> ArticleResponse:
    article = Article.parse(body.model_dump(exclude={"id"}))
    with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
        row = article_service.save_article(
            transaction, article, None if id is None else get_tenant_scope().get_row(ArticleRow, id=id)
        )
        session.flush()
        return ArticleResponse.model_validate(row)
