"""Saving and deleting knowledge base articles, inside a `ConfigTransaction`."""

from hub.config.knowledge import Article, KnowledgeDirectory
from hub.db.tables import ArticleRow, ResourceRow, generate_nonce
from hub.schema.base import InvalidInputError, ValidationIssue
from hub.services.knowledge.tokenization import is_non_english
from hub.services.tenant_config.transaction import ConfigTransaction


def save_article(
    transaction: ConfigTransaction, article: Article, row: ArticleRow | None = None, *, source: str = ""
) -> ArticleRow:
    """Add `article`, or replace the one in `row`, and create its directory if that is missing.

    `source` is the name of the uploaded file that the text was extracted from.
    """
    tenant_scope = transaction.tenant_scope
    same_title = tenant_scope.find_row(ArticleRow, directory=article.directory, title=article.title)
    if same_title not in (None, row):
        raise InvalidInputError(
            ValidationIssue(("title",), "Another article in the directory has this title.")
        )
    previous = {field: getattr(row, field) for field in Article.model_fields} if row else {}
    if row and previous == article.to_json_object():
        return row
    transaction.record_edit(f"article {article.title}", previous, article.to_json_object())
    row = row or ArticleRow(tenant_id=tenant_scope.tenant.id)
    row.directory = article.directory
    row.title = article.title
    row.text = article.text
    row.size = len(article.text)
    row.is_non_english = is_non_english(article.text)
    row.source = source
    row.version = generate_nonce()
    row.embedded_by = ""
    transaction.session.add(row)
    if not tenant_scope.find_row(ResourceRow, kind=KnowledgeDirectory.kind, key=article.directory):
        transaction.save_resource(KnowledgeDirectory(name=article.directory))
    return row


def delete_article(transaction: ConfigTransaction, row: ArticleRow) -> None:
    transaction.record_action("deleted", f"article {row.title}")
    transaction.session.delete(row)
