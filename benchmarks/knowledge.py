"""Recall and latency of knowledge search on the running hub: `python -m benchmarks.knowledge`."""

import json
import random
import re
import time
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

import click
import yaml

from hub.config.knowledge import SearchOptions
from hub.db.engine import open_session
from hub.db.tenant_scope import TenantScope
from hub.services import tenant_file
from hub.services.knowledge import indexing
from hub.tools import knowledge_search

ARTICLES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
FILLER_PARAGRAPHS = 10  # Per filler article.
SEARCH_COUNT = 400


@click.command()
@click.option("--fragments", "chunk_count", default=50_000, help="Chunks of filler in the large tenant.")
def main(chunk_count: int) -> None:
    """Search as a call does, through the web process."""
    for language in ARTICLES:
        _measure_search(f"recall-{language}", language, [])
    _measure_search("recall-large", "en", _generate_filler_articles(chunk_count // FILLER_PARAGRAPHS))


def _generate_filler_articles(count: int) -> list[dict[str, str]]:
    """Return `count` articles of shuffled words from the English ones, to compete in searches."""
    rng = random.Random(0)
    words = re.findall(r"[a-z]+", " ".join(article["text"] for article in ARTICLES["en"].values()).lower())

    def generate_paragraph() -> str:
        return f"Item K{rng.randrange(10**6)} {' '.join(rng.choices(words, k=25))}."

    return [
        {
            "title": f"Filler {index}",
            "text": "\n\n".join(generate_paragraph() for _ in range(FILLER_PARAGRAPHS)),
        }
        for index in range(count)
    ]


def _measure_search(tenant: str, language: str, filler: list[dict[str, str]]) -> None:
    articles = [{"title": title, "text": article["text"]} for title, article in ARTICLES[language].items()]
    indexing_seconds = _apply_and_index({"tenant": tenant, "name": tenant, "knowledge": articles + filler})
    cases = [
        (question, title)
        for title, article in ARTICLES[language].items()
        for question in article["questions"]
    ]
    matches = []
    latencies_ms = []
    for index in range(SEARCH_COUNT):
        question, title = cases[index % len(cases)]
        started_at = time.perf_counter()
        response = knowledge_search.request_knowledge_search(tenant, question, SearchOptions())
        results = json.loads(response)["results"]
        latencies_ms.append(1000 * (time.perf_counter() - started_at))
        matches.append([result["title"] == title for result in results])
    top_1_count, top_3_count = (
        sum(any(is_match[:limit]) for is_match in matches[: len(cases)]) for limit in (1, 3)
    )
    percentiles = quantiles(latencies_ms[1:], n=20)
    click.echo(
        f"{tenant}: of {len(cases)} questions, {top_1_count} right first and {top_3_count} in the top 3. "
        f"Indexed in {indexing_seconds:.0f} s. First search {latencies_ms[0]:.0f} ms, "
        f"then p50 {percentiles[9]:.1f} ms, p95 {percentiles[18]:.1f} ms."
    )


def _apply_and_index(document: dict[str, object]) -> float:
    """Apply the tenant file `document`, wait until it is indexed, and return the elapsed seconds."""
    started_at = time.monotonic()
    with TemporaryDirectory() as directory, open_session() as session:
        file = Path(directory, "tenant.yaml")
        file.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper))
        tenant_scope = TenantScope.from_slug(
            session, tenant_file.apply_tenant_file(session, file, prune=True).tenant
        )
        click.echo(f"Applied in {time.monotonic() - started_at:.1f} s.")
        while (progress := indexing.get_indexing_progress(tenant_scope)).done < progress.total:
            session.commit()
            time.sleep(0.5)
    return time.monotonic() - started_at


if __name__ == "__main__":
    main()
