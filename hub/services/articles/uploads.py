"""Uploading documents, and the job that converts them to articles."""

import shutil
import uuid
from itertools import count
from pathlib import PureWindowsPath
from typing import IO

from sqlalchemy import select

from hub import storage
from hub.config.knowledge import Article, KnowledgeDirectory
from hub.db.tables import ArticleRow, JobRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.articles.service import save_article
from hub.services.audit.log import Actor, record_audit_entry
from hub.services.jobs.context import JobContext
from hub.services.jobs.queue import enqueue_job, list_jobs
from hub.services.tenant_config.transaction import edit_tenant_config

MAX_DOCUMENT_BYTES = 25_000_000
MAX_TITLE_CHARS = 90


def get_or_create_directory(tenant_scope: TenantScope, actor: Actor, name: str) -> ResourceRow:
    requested = KnowledgeDirectory.parse(name)
    with edit_tenant_config(tenant_scope, actor) as transaction:
        rows = tenant_scope.list_resources(KnowledgeDirectory)
        existing_row = next((row for row in rows if row.key == requested.key), None)
        return transaction.save_resource(requested, existing_row)


def enqueue_document_upload(
    tenant_scope: TenantScope, actor: Actor, directory: ResourceRow, path: str, file: IO[bytes]
) -> JobRow:
    """Store `file`, commit a job that imports it into `directory`, and return the detached job."""
    key = f"{tenant_scope.tenant.id}/uploads/{uuid.uuid4().hex}"
    with storage.get_storage().open_writer(key) as target:
        shutil.copyfileobj(file, target)
    name = "".join(character for character in PureWindowsPath(path).name if character.isprintable())[-200:]
    # Otherwise the old failure would still be shown, and retrying it would overwrite this newer file.
    for job in list_jobs(tenant_scope, "upload", failed_only=True):
        if (job.details["name"], job.details["directory"]) == (name, str(directory.id)):
            discard_upload(tenant_scope, actor, job)
    enqueue_job(
        tenant_scope.session,
        tenant_scope.tenant.id,
        "upload",
        key,
        name=name,
        directory=str(directory.id),
        actor=actor.name,
    )
    record_audit_entry(
        tenant_scope.session,
        actor,
        tenant_scope.tenant.id,
        "uploaded",
        f"file {name}",
        "to the knowledge base",
    )
    tenant_scope.session.flush()
    job = tenant_scope.get_row(JobRow, kind="upload", subject=key)
    tenant_scope.session.expunge(job)  # A worker may delete the row before the caller reads it.
    tenant_scope.session.commit()
    return job


def run_upload_job(job_context: JobContext) -> None:
    """Import an uploaded file. It replaces the article from an earlier upload, unless that was edited."""
    # Slow to import, and needed only by the worker.
    from hub.services.knowledge.extractors.registry import extract_document_text

    tenant_scope = job_context.tenant_scope
    details = job_context.details
    key = job_context.subject
    name = details["name"]
    try:
        with storage.get_storage().open_reader(key) as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except FileNotFoundError:  # Already imported, or discarded.
        return
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InvalidInputError(
            ValidationIssue((), f"It is larger than {MAX_DOCUMENT_BYTES // 1_000_000} MB. Split it.")
        )
    text = extract_document_text(name, content)
    with edit_tenant_config(tenant_scope, Actor(details["actor"], is_system_admin=False)) as transaction:
        directory = tenant_scope.session.scalar(
            select(ResourceRow.key).filter_by(id=int(details["directory"]))
        )
        if directory is None:
            raise InvalidInputError(ValidationIssue((), "Its directory has been deleted."))
        directory_articles = tenant_scope.select(ArticleRow).filter_by(directory=directory)
        row = tenant_scope.session.scalar(directory_articles.filter_by(source=name))
        if row:
            title = row.title
        else:
            titles = tenant_scope.session.scalars(directory_articles.with_only_columns(ArticleRow.title))
            title = _build_unique_title(name, set(titles))
        article = Article.parse({"directory": directory, "title": title, "text": text})
        save_article(transaction, article, row, source=name)
    storage.get_storage().delete(key)


def discard_upload(tenant_scope: TenantScope, actor: Actor, job: JobRow) -> None:
    record_audit_entry(
        tenant_scope.session, actor, tenant_scope.tenant.id, "discarded", f"the upload {job.details['name']}"
    )
    storage.get_storage().delete(job.subject)
    tenant_scope.session.delete(job)
    tenant_scope.session.commit()


def _build_unique_title(file_name: str, existing_titles: set[str]) -> str:
    title = stem = PureWindowsPath(file_name).stem[:MAX_TITLE_CHARS].strip() or "Untitled"
    suffixes = count(2)
    while title in existing_titles:
        title = f"{stem} ({next(suffixes)})"
    return title
