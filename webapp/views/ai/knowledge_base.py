"""AI Hub → Knowledge Base."""

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field
from sqlalchemy.orm import defer

from hub.config.knowledge import Article, KnowledgeDirectory, SearchOptions
from hub.db.search.substring import match_name
from hub.db.tables import ArticleRow, JobRow
from hub.schema.base import ConfigModel, InvalidInputError, SingleLineStr
from hub.services.articles import service as article_service
from hub.services.articles import uploads
from hub.services.common.pagination import paginate_by_number
from hub.services.jobs import queue as job_queue
from hub.services.knowledge import indexing, retrieval
from hub.services.tenant_config.publisher import build_snapshot
from hub.services.tenant_config.transaction import edit_tenant_config
from webapp.auth.permissions import ADMIN_ROLES, ProtectedBlueprint, get_actor, get_tenant_scope
from webapp.core import query_string
from webapp.core.database import session
from webapp.forms.form import ModelForm

blueprint = ProtectedBlueprint("knowledge_base", tenant=ADMIN_ROLES)

ARTICLES_PER_PAGE = 50
MAX_UPLOAD_BYTES = 200_000_000
blueprint.allow_uploads("upload_documents", MAX_UPLOAD_BYTES)


class ArticleFilterQuery(ConfigModel):
    directory: SingleLineStr = ""
    title: SingleLineStr = ""
    page: int = Field(0, ge=0, le=10**6)


class SearchPreviewQuery(ConfigModel):
    question: str = ""
    agent: SingleLineStr = ""


@blueprint.get("/knowledge")
def list_articles() -> str:
    filters = query_string.parse_query_string(ArticleFilterQuery)
    query = (
        get_tenant_scope()
        .select(ArticleRow)
        .options(defer(ArticleRow.text))
        .order_by(ArticleRow.directory, ArticleRow.title)
    )
    query = query.where(match_name(ArticleRow.title, filters.title))
    if filters.directory:
        query = query.filter_by(directory=filters.directory)
    page = paginate_by_number(session, query, filters.page + 1, ARTICLES_PER_PAGE)  # The URL counts from 0.
    return render_template(
        "knowledge/index.html",
        filters=filters,
        articles=page.items,
        has_next_page=page.next_cursor is not None,
        config=build_snapshot(get_tenant_scope()),
        progress=indexing.get_indexing_progress(get_tenant_scope()),
        jobs=job_queue.list_jobs(get_tenant_scope(), "upload", "index"),
    )


@blueprint.get("/knowledge/search")
def preview_search() -> str:
    query = query_string.parse_query_string(SearchPreviewQuery)
    search_options = next(
        (agent.knowledge for agent in build_snapshot(get_tenant_scope()).agents if agent.slug == query.agent),
        SearchOptions(),
    )
    return render_template(
        "knowledge/results.html",
        results=retrieval.search_knowledge(get_tenant_scope(), query.question, search_options),
    )


@blueprint.route("/knowledge/articles/new", methods=["GET", "POST"])
@blueprint.route("/knowledge/articles/<id:id>", methods=["GET", "POST"])
def edit_article(id: int | None = None) -> ResponseReturnValue:
    row = None if id is None else get_tenant_scope().get_row(ArticleRow, id=id)
    defaults = {"directory": request.args.get("directory") or "General"}
    form = ModelForm(
        Article, {name: getattr(row, name) for name in Article.model_fields} if row else defaults
    )
    if form.is_submitted:
        with form.catch_validation_errors():
            article = form.parse()
            with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
                article_service.save_article(transaction, article, row)
            flash(f"The article {article.title} is saved.")
            return redirect(url_for(".list_articles", directory=article.directory))
    return form.render(
        "knowledge/edit.html",
        row=row,
        directories=[directory.key for directory in get_tenant_scope().list_resources(KnowledgeDirectory)],
    )


@blueprint.post("/knowledge/articles/<id:id>/delete")
def delete_article(id: int) -> ResponseReturnValue:
    row = get_tenant_scope().get_row(ArticleRow, id=id)
    title = row.title
    with edit_tenant_config(get_tenant_scope(), get_actor()) as transaction:
        article_service.delete_article(transaction, row)
    flash(f"The article {title} is deleted.")
    return redirect(url_for(".list_articles"))


@blueprint.post("/knowledge/upload")
def upload_documents() -> ResponseReturnValue:
    files = [file for file in request.files.getlist("files") if file.filename]
    if not files:
        flash("Choose the files to upload.", "danger")
        return redirect(url_for(".list_articles"))
    try:
        directory = uploads.get_or_create_directory(
            get_tenant_scope(), get_actor(), request.form.get("directory") or "General"
        )
    except InvalidInputError as error:
        flash(f"Directory: {error.issues[0].message}", "danger")
        return redirect(url_for(".list_articles"))
    for file in files:
        uploads.enqueue_document_upload(
            get_tenant_scope(), get_actor(), directory, str(file.filename), file.stream
        )
    return redirect(url_for(".list_articles", directory=directory.key))


@blueprint.post("/knowledge/jobs/<id:id>/retry")
def retry_job(id: int) -> ResponseReturnValue:
    job_queue.retry_failed_jobs(session, get_actor(), id=get_tenant_scope().get_row(JobRow, id=id).id)
    return redirect(url_for(".list_articles"))


@blueprint.post("/knowledge/jobs/<id:id>/delete")
def discard_upload(id: int) -> ResponseReturnValue:
    uploads.discard_upload(
        get_tenant_scope(), get_actor(), get_tenant_scope().get_row(JobRow, id=id, kind="upload")
    )
    return redirect(url_for(".list_articles"))
