import random

import pytest

from hub.text.tts_text_filter import filter_tts_text


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**Open** on *Monday* and __Friday__.", "Open on Monday and Friday."),
        ("It takes *2 days*, or **3**.", "It takes 2 days, or 3."),
        ("### 1. Returns", "1. Returns"),
        ("> - `Code` ~~old~~", "Code old"),
        ("See [the map](https://acme.test/map).", "See the map."),
        ("| Monday | 9 to 5 |", "Monday, 9 to 5"),
        ("Thanks 👍🏽 a lot 👨‍👩‍👧 ❤️.", "Thanks a lot."),
        ("✓ Sure.", "Sure."),
        *[(text, "") for text in ("---", "|---|:-:|", "```json", "…", "🙂", "○")],
        *[
            (text, text)
            for text in (
                "Press * or #.",
                "Dial *72 or 123#.",
                "It is 20 °C, 5 € and 3 * 4.",
                "a_b@acme.test",
                "مرحباً",
            )
        ],
    ],
)
def test_markup_and_emoji_are_removed(markdown, expected):
    assert filter_tts_text(markdown) == expected


@pytest.mark.parametrize("seed", range(30))
def test_no_word_is_lost(seed):
    rng = random.Random(seed)
    words = [f"word{number}" for number in range(12)]
    markdown = " ".join(
        rng.choice(["{}", "**{}**", "_{}_", "`{}`", "{} 🙂", "[{}](x)"]).format(word) for word in words
    )
    assert filter_tts_text(markdown).split() == words
