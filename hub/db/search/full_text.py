"""Indexing and querying passages, the searchable text of each call."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    case,
    cast,
    column,
    literal,
    literal_column,
    select,
    table,
    update,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.orm import Session

from hub.db.query_hints import build_correlated_exists
from hub.db.search import normalization
from hub.db.search.normalization import SearchTerm, normalize_search_text
from hub.db.search_ddl import INDEX_NAME, TSVECTOR_SQL
from hub.db.tables import CallRow, LegRow, PassageRow, SummaryRow, TranscriptRow

INDEX_BATCH_SIZE = 200
SEQUENTIAL_SCAN_CALLS = 1000  # How many of the first calls are scanned before the index is used.
COMMON_TERM_RATIO = 100  # A term is common if it occurs in at least one of this many calls.
MAX_RARE_TERM_HITS = 5000


class PassageText(NamedTuple):
    source: str  # "summary", "agent", "transcript" or "voicemail"
    text: str


def load_passage_texts(
    connection: Connection, call_ids: Collection[str]
) -> dict[tuple[str, str], list[PassageText]]:
    """Load the source texts of the passages of `call_ids`, keyed by call ID and part."""
    texts = defaultdict(list)
    transcripts = select(TranscriptRow.call_id, TranscriptRow.part, TranscriptRow.text)
    for call_id, part, text in connection.execute(transcripts.where(TranscriptRow.call_id.in_(call_ids))):
        texts[call_id, part].append(PassageText("voicemail" if part == "voicemail" else "transcript", text))
    legs = select(LegRow.call_id, LegRow.log).where(LegRow.call_id.in_(call_ids), LegRow.kind == "agent")
    for call_id, log in connection.execute(legs.order_by(LegRow.call_id, LegRow.position)):
        texts[call_id, "call"] += [
            PassageText("agent", entry["text"]) for entry in log if entry["type"] == "said"
        ]
    summaries = select(SummaryRow.call_id, SummaryRow.text).where(SummaryRow.call_id.in_(call_ids))
    for call_id, text in connection.execute(summaries):
        texts[call_id, "call"].append(PassageText("summary", text))
    return texts


def index_stale_batch(connection: Connection) -> bool:
    """Rebuild up to `INDEX_BATCH_SIZE` stale passages. Return whether there were any."""
    passages = select(PassageRow.id, PassageRow.version, PassageRow.call_id, PassageRow.part)
    rows = connection.execute(
        passages.filter_by(words=None).order_by(PassageRow.id).limit(INDEX_BATCH_SIZE)
    ).all()
    if rows:
        texts = load_passage_texts(connection, {row.call_id for row in rows})
        parameters = [
            {
                "target_call_id": call_id,
                "target_part": part,
                "expected_version": version,
                "words": normalize_search_text(" ".join(source.text for source in texts[call_id, part])),
            }
            for _, version, call_id, part in rows
        ]
        statement = update(PassageRow).filter_by(
            call_id=bindparam("target_call_id"),
            part=bindparam("target_part"),
            version=bindparam("expected_version"),
        )
        connection.execute(statement, parameters)
    return bool(rows)


def index_stale_passages(session: Session) -> None:
    """Rebuild all stale passages, committing each batch.

    The worker calls this periodically, so that a search has few left to rebuild.
    """
    while index_stale_batch(session.connection()):
        session.commit()


def search_call_ids(
    session: Session, user_input: str, is_readable: ColumnElement[bool], call_query: Select[str], limit: int
) -> list[str]:
    """Return the first `limit` calls that have every term of `user_input` in one readable passage.

    `call_query` selects `CallRow.id` in the required order, and `is_readable` is a condition on
    `PassageRow`. The result may be unordered and include later matches, so the caller must sort and
    truncate it.
    """
    if not (terms := normalization.parse_search_terms(user_input)):
        return []
    index_stale_passages(session)
    call_passages = select(PassageRow.id).where(PassageRow.call_id == CallRow.id).correlate(CallRow)
    # CASE tests the terms first, because `is_readable` takes several lookups for an end user.
    matches_text = build_correlated_exists(
        call_passages.where(case((and_(*_build_text_conditions(terms)), is_readable)))
    )
    # The index is slowest for common terms, which a scan of the first calls finds quickly.
    for scan_size in sorted({min(2 * limit, SEQUENTIAL_SCAN_CALLS), SEQUENTIAL_SCAN_CALLS}):
        first_calls = session.execute(call_query.add_columns(matches_text).limit(scan_size)).all()
        matches = [call_id for call_id, is_match in first_calls if is_match]
        if len(matches) >= limit or len(first_calls) < scan_size:
            return matches[:limit]
    if len(matches) * COMMON_TERM_RATIO >= SEQUENTIAL_SCAN_CALLS:
        return list(session.scalars(call_query.where(matches_text).limit(limit)))
    hits, has_terms = _build_index_query(session, terms)
    # For rare terms, go from the index hits to their calls. Otherwise scanning the calls in order is faster.
    if len(passage_ids := session.scalars(hits.limit(MAX_RARE_TERM_HITS)).all()) < MAX_RARE_TERM_HITS:
        # With an ORDER BY, the planner would scan all calls anyway.
        passage_call = call_query.order_by(None).where(CallRow.id == PassageRow.call_id, is_readable)
        is_listed = build_correlated_exists(passage_call.correlate(PassageRow))
        return list(
            session.scalars(select(PassageRow.call_id).where(PassageRow.id.in_(passage_ids), is_listed))
        )
    # Without IS TRUE, PostgreSQL evaluates `is_readable` for every call before it tests the terms.
    matches_index = call_passages.where(has_terms, is_readable.is_(True)).exists()
    return list(session.scalars(call_query.where(matches_index).limit(limit)))


def _build_text_conditions(terms: Iterable[SearchTerm]) -> list[ColumnElement[bool]]:
    padded_words = literal(" ") + PassageRow.words + " "
    return [padded_words.contains(term.padded_text) for term in terms]


def _build_index_query(
    session: Session, terms: Sequence[SearchTerm]
) -> tuple[Select[int], ColumnElement[bool]]:
    """Return a query for the IDs of passages that match `terms`, and the equivalent row condition."""
    if session.get_bind().dialect.name == "sqlite":
        phrases = " ".join(f'"{term.words}"*' if term.is_prefix else f'"{term.words}"' for term in terms)
        index = table(INDEX_NAME, column("rowid"), column("words"))
        hits = select(index.c.rowid).where(index.c.words.match(phrases))
        # Adding 0 stops SQLite from iterating over every hit for each call.
        return hits, (PassageRow.id + 0).in_(hits)
    query = " & ".join(map(_format_tsquery, terms))
    # A tsvector cannot hold the positions of a long text, so word order is checked in the text itself.
    in_order = _build_text_conditions(term for term in terms if " " in term.words)
    has_terms = and_(literal_column(TSVECTOR_SQL).bool_op("@@")(cast(query, TSQUERY)), *in_order)
    # The CTE is planned without the LIMIT, which could make PostgreSQL choose a full table scan.
    return select(select(PassageRow.id).where(has_terms).cte().prefix_with("MATERIALIZED")), has_terms


def _format_tsquery(term: SearchTerm) -> str:
    query = " & ".join(f"'{word}'" for word in term.words.split())
    return f"{query}:*" if term.is_prefix else query
