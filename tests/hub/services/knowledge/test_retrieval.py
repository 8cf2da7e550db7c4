from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.config.knowledge import Article, KnowledgeDirectory, SearchOptions
from hub.config.provider import Provider
from hub.config.tenant import TenantProfile
from hub.core.crypto import issue_signed_token
from hub.db.tables import ArticleRow, ResourceRow
from hub.db.tenant_scope import TenantScope
from hub.providers.builtin.provider import BuiltinProvider
from hub.schema.base import InvalidInputError
from hub.services.articles.service import save_article
from hub.services.audit.log import OPERATOR_ACTOR
from hub.services.jobs import queue as job_queue
from hub.services.knowledge import indexing, retrieval
from hub.services.knowledge.chunking import MAX_CHUNK_CHARS, ArticleChunk, iter_article_chunks
from hub.services.knowledge.embedding import Embedder
from hub.services.tenant_config.transaction import create_tenant, edit_tenant_config
from hub.tools.knowledge_search import SEARCH_PATH, TOKEN_PURPOSE
from tests.doubles.openai import OpenAIServer
from tests.support.job_runner import run_pending_jobs
from tests.support.model_servers import models  # noqa: F401
from webapp.app import create_app

with_models = pytest.mark.usefixtures("models")
POLISH = {
    "Zwroty": "Towar można odesłać w ciągu trzydziestu dni.",
    "Płatność": "Przyjmujemy gotówkę i karty.",
}
ARABIC = {"الإرجاع": "يمكنك إعادة المنتجات خلال ثلاثين يومًا.", "الدفع": "نقبل النقود والبطاقات."}


def save_articles(tenant_scope, directory="General", **articles):
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        for title, text in articles.items():
            row = tenant_scope.session.scalar(tenant_scope.select(ArticleRow).filter_by(title=title))
            save_article(transaction, Article(directory=directory, title=title, text=text), row)


@pytest.fixture
def create_knowledge_base(session, monkeypatch):
    monkeypatch.setattr(retrieval, "EMBEDDING_TIMEOUT_SECONDS", 100)  # A model may have to load first.

    def create_with_articles(slug="acme", **articles):
        with create_tenant(session, OPERATOR_ACTOR, TenantProfile(tenant=slug, name=slug)):
            pass
        tenant_scope = TenantScope.from_slug(session, slug)
        save_articles(tenant_scope, **articles)
        return tenant_scope

    return create_with_articles


def search_articles(tenant_scope, query, **options):
    tenant_scope.session.expire_all()
    return retrieval.search_knowledge(tenant_scope, query, SearchOptions(**options))


def find_best_text(tenant_scope, query, **options):
    return next((result.text for result in search_articles(tenant_scope, query, **options)), None)


@with_models
def test_semantic_search_needs_no_keyword_match(create_knowledge_base):
    tenant_scope = create_knowledge_base(Pets="Dogs are welcome.", Payment="We take cash and cards.")
    assert find_best_text(tenant_scope, "Can I bring my puppy?") == "Dogs are welcome."


@with_models
@pytest.mark.parametrize(
    ("articles", "query"),
    [(POLISH, "Czy mogę zapłacić Visą?"), (ARABIC, "كيف أسدد ثمن مشترياتي؟"), (POLISH, "Do you take Visa?")],
)
def test_semantic_search_is_multilingual_by_default(create_knowledge_base, articles, query):
    assert find_best_text(create_knowledge_base(**articles), query) == list(articles.values())[1]


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("opening", "Hours"),
        ("zwrotu towaru", "Zwroty"),
        ("gotowka", "Płatność"),
        ("بطاقة", "الدفع"),
        ("ارجاع", "الإرجاع"),
        ("puppy", None),
        (" ", None),
    ],
)
def test_keyword_search_works_without_the_embedding_model(create_knowledge_base, query, title):
    tenant_scope = create_knowledge_base(Hours="The shop opens at nine.", **POLISH, **ARABIC)
    assert next((result.title for result in search_articles(tenant_scope, query)), None) == title


@with_models
def test_product_code_matches_in_any_format_among_similar_codes(create_knowledge_base):
    tenant_scope = create_knowledge_base(
        **{
            f"Chain {number}": f"The chain XR-{number}B costs {number + 1} euros."
            for number in range(200, 300)
        }
    )
    run_pending_jobs()
    for query in ("price of XR-257B", "how much is the xr257b", "x r 257 b"):
        assert find_best_text(tenant_scope, query) == "The chain XR-257B costs 258 euros."


@with_models
def test_a_change_is_found_at_once_and_only_it_is_embedded(create_knowledge_base, monkeypatch):
    tenant_scope = create_knowledge_base(Pets="Dogs are welcome.", Hours="We open at nine.")
    assert find_best_text(tenant_scope, "when do you open") == "We open at nine."
    embedded = []
    embed = BuiltinProvider.embeddings_class.embed_texts
    monkeypatch.setattr(
        BuiltinProvider.embeddings_class,
        "embed_texts",
        lambda self, model, texts: embedded.extend(texts) or embed(self, model, texts),
    )
    save_articles(tenant_scope, Hours="We open at ten.")
    assert find_best_text(tenant_scope, "when do you open") == "We open at ten."
    run_pending_jobs()
    assert embedded == ["when do you open", "Hours: We open at ten."]


@with_models
def test_an_edit_during_indexing_is_not_overwritten(create_knowledge_base, monkeypatch):
    tenant_scope = create_knowledge_base(Hours="We open at nine.")
    embed = BuiltinProvider.embeddings_class.embed_texts
    monkeypatch.setattr(
        BuiltinProvider.embeddings_class,
        "embed_texts",
        lambda *arguments: save_articles(tenant_scope, Hours="We open at ten.") or embed(*arguments),
    )
    run_pending_jobs()
    assert find_best_text(tenant_scope, "when do you open") == "We open at ten."


def test_search_options_set_directories_count_and_content(create_knowledge_base):
    tenant_scope = create_knowledge_base(
        Manual="# Tyres\n\nPump a tyre weekly.\n\nA worn tyre slips.\n\n# Tubes\n\nA tube sits in the tyre."
    )
    save_articles(tenant_scope, "Staff", Codes="The tyre store's code is 1111.")
    assert len(search_articles(tenant_scope, "tyre")) == 3
    assert len(search_articles(tenant_scope, "tyre", articles=1)) == 1
    assert [
        result.title for result in search_articles(tenant_scope, "tyre store code", directories=["General"])
    ] == ["Manual"] * 2
    assert [result.text for result in search_articles(tenant_scope, "tube", content="article")] == [
        "Tyres\nPump a tyre weekly.\nA worn tyre slips.\nTubes\nA tube sits in the tyre."
    ]


def test_a_full_article_that_is_too_long_is_cut_around_the_answer(create_knowledge_base):
    filler = "Nothing of note is said here.\n\n" * 2000
    text = find_best_text(
        create_knowledge_base(Long=f"{filler}The needle.\n\n{filler}"), "needle", content="article"
    )
    assert "The needle." in text
    assert 9000 < len(text) < 11_000


def test_a_directory_is_renamed_and_deleted_with_its_articles(create_knowledge_base):
    tenant_scope = create_knowledge_base(Pets="Dogs are welcome.")
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.save_resource(
            KnowledgeDirectory(name="Rules"), tenant_scope.get_row(ResourceRow, key="General")
        )
    assert find_best_text(tenant_scope, "dogs", directories=["Rules"])
    with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
        transaction.delete_resources(tenant_scope.get_row(ResourceRow, key="Rules"))
    assert find_best_text(tenant_scope, "dogs") is None


def test_a_provider_embeds_and_its_failure_is_shown_until_a_retry(create_knowledge_base, set_env):
    set_env(AIHUB_ALLOW_NETWORKS="127.0.0.0/8")
    tenant_scope = create_knowledge_base(Pets="Dogs are welcome.")
    with OpenAIServer() as openai:
        with edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction:
            transaction.save_resource(
                Provider(
                    name="p",
                    vendor="openai",
                    scopes=["text"],
                    url=openai.url,
                    credentials={"api_key": openai.key},
                )
            )
            transaction.save_profile(TenantProfile(tenant="acme", name="acme", embeddings={"provider": "p"}))
        openai.inject_fault("no_credit")
        run_pending_jobs()
        [job] = job_queue.list_jobs(tenant_scope, "index")
        assert (
            job.due_at,
            "no credit" in job.error_message,
            indexing.get_indexing_progress(tenant_scope),
        ) == (
            None,
            True,
            (0, 17),
        )
        job_queue.retry_failed_jobs(tenant_scope.session, id=job.id)
        run_pending_jobs()
    assert (job_queue.list_jobs(tenant_scope, "index"), indexing.get_indexing_progress(tenant_scope)) == (
        [],
        (17, 17),
    )
    assert openai.get_requests("embeddings")[0]["input"] == ["Pets: Dogs are welcome."]
    assert find_best_text(tenant_scope, "dogs") == "Dogs are welcome."
    with (
        pytest.raises(InvalidInputError, match="used by the setting Knowledge search"),
        edit_tenant_config(tenant_scope, OPERATOR_ACTOR) as transaction,
    ):
        transaction.delete_resources(tenant_scope.get_row(ResourceRow, key="p"))


def test_embedding_timeout_falls_back_to_keywords(create_knowledge_base, monkeypatch):
    tenant_scope = create_knowledge_base(Pets="Dogs are welcome.")
    released = Event()
    monkeypatch.setattr(retrieval, "EMBEDDING_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(Embedder, "embed_texts", lambda self, texts, usage_counter: released.wait(60) and [])
    try:
        assert find_best_text(tenant_scope, "dogs") == "Dogs are welcome."
    finally:
        released.set()


def test_signed_token_reaches_only_its_own_tenants_articles(create_knowledge_base):
    create_knowledge_base("acme", Door="The door code is 1111.")
    create_knowledge_base("other", Door="The door code is 2222.")
    client = create_app().test_client()

    def post_search(token):
        return client.post(
            SEARCH_PATH,
            json={"query": "door code", "reach": {}},
            headers={"Authorization": f"Bearer {token}"},
        )

    for slug, code in ("acme", "1111"), ("other", "2222"):
        results = post_search(issue_signed_token(TOKEN_PURPOSE, slug)).json["results"]
        assert [result["text"] for result in results] == [f"The door code is {code}."]
    assert (
        post_search("acme").status_code == post_search(issue_signed_token("call", "acme")).status_code == 401
    )
    assert post_search(issue_signed_token(TOKEN_PURPOSE, "gone")).status_code == 404


def test_headings_and_leading_questions_become_lead_ins():
    assert list(
        iter_article_chunks(
            "Hours\n=====\nWhen do you open? We open\nat nine.\n\nWe close at six.\n## Pets\nDogs."
        )
    ) == [
        ArticleChunk("We open at nine.", ("Hours", "When do you open?"), "Hours", 1),
        ArticleChunk("We close at six.", (), "Hours", 1),
        ArticleChunk("Dogs.", ("Pets",), "Pets", 2),
    ]


@given(
    st.lists(st.sampled_from(["Word", "word " * 50, ".", "?", " ", "\n", "\n\n", "# ", "- ", "==="])).map(
        "".join
    )
)
def test_chunks_are_short_and_lose_no_word(text):
    chunks = list(iter_article_chunks(text))
    assert all(0 < len(chunk.text) <= MAX_CHUNK_CHARS for chunk in chunks)
    chunk_text = "".join(part for chunk in chunks for part in (*chunk.lead_ins, chunk.text))
    assert "".join(filter(str.isalpha, chunk_text)) == "".join(filter(str.isalpha, text))
