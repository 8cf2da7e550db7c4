import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub.providers.common import tts_verification
from hub.providers.common.tts_verification import is_verbatim
from hub.providers.errors import TtsMismatchError
from hub.providers.openai.provider import OpenAIProvider
from hub.schema.model_configs import TtsConfig
from hub.text.languages import LANGUAGES


@pytest.fixture(autouse=True, scope="module")
def _disable_yielding():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tts_verification, "YIELD_SECONDS", 0)
        yield


@pytest.mark.parametrize(
    ("text", "transcript"),
    [
        ("Hello, this is Acme's e-mail line!", "hello — this is Acme’s email line."),
        ("Press 1, or # to end.", "Press one or pound to end."),
        ("Press two.", "Press 2."),
        ("Call 555-0199.", "Call five five five, oh one nine nine."),
        ("Call 555 0199.", "Call 5550199."),
        ("Open 9:00-17:30.", "Open nine to seventeen thirty."),
        ("At 9:05am on May 3rd, 2027.", "At nine oh five a.m. on May third, twenty twenty-seven."),
        (
            "It is $1,250.50, or 10% off.",
            "It is one thousand two hundred and fifty dollars and fifty cents, or ten percent off.",
        ),
        ("About 2.5 or 100, at -4°.", "About two point five or a hundred, at minus four degrees."),
        ("Ask Dr. Lee at help@acme.com.", "Ask Doctor Lee at help at acme dot com."),
        ("Drücken Sie die 21, für 2,5 Tage.", "Drücken Sie die einundzwanzig, für zwei Komma fünf Tage."),
        ("أهلاً، اضغط ٣.", "اهلا اضغط ثلاثة"),
        ("请按1。", "请按一"),
    ],
)
def test_equivalent_spellings_match(text, transcript):
    assert is_verbatim(text, transcript)


@pytest.mark.parametrize(
    ("text", "transcript"),
    [
        (
            "This call is not recorded, and we keep nothing of it.",
            "This call is recorded, and we keep nothing of it.",
        ),
        ("We can help.", "We can't help."),
        ("Please hold.", "Sure! Please hold."),
        ("Please hold. Thank you.", "Please hold."),
        ("We open on Monday.", "We open on Sunday."),
        ("Press 1.", "Press two."),
        ("Press 1.", "Press."),
        ("Press *.", "Press."),
        ("Take 15.", "Take fifty."),
        ("It is $1.50.", "It is $150."),
        ("It is $5.", "It is 5 euros."),
        ("It is $5.", "It is 5."),
        ("Take 1.5 pills.", "Take 15 pills."),
        ("It is -4.", "It is 4."),
        ("Call 555-0199.", "Call 555-0198."),
        ("لا يتم تسجيل المكالمة", "يتم تسجيل المكالمة"),
        ("काम", "कम"),
    ],
)
def test_different_words_do_not_match(text, transcript):
    assert not is_verbatim(text, transcript)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.text("0123456789٣.,:$%-# ast", max_size=30) | st.text(max_size=30), st.sampled_from([*LANGUAGES, "xx"])
)
def test_any_text_matches_itself_but_not_with_an_extra_word(text, language):
    assert is_verbatim(f"{text} !", text, language)
    assert not is_verbatim(f"{text} never", text, language)


def test_a_mismatch_is_raised_after_the_audio(openai, monkeypatch):
    synthesize_reply = openai.synthesize_reply
    monkeypatch.setattr(openai, "synthesize_reply", lambda text: synthesize_reply(text.replace("not ", "")))
    speech = OpenAIProvider(openai.url, {"api_key": openai.key}).synthesize(
        TtsConfig(provider="p"), "Calls are not recorded."
    )
    assert next(speech)
    with pytest.raises(TtsMismatchError, match='said "Calls are recorded') as caught:
        list(speech)
    assert caught.value.retryable
