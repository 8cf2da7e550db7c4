"""Default regions, for vendors that require a locale instead of a bare language code."""

from hub.text.languages import get_base_language

_DEFAULT_LOCALES = {
    get_base_language(locale): locale
    for locale in (
        *("ar-SA", "cs-CZ", "de-DE", "en-US", "es-ES", "fr-FR", "hi-IN", "it-IT", "ja-JP", "ko-KR"),
        *("nl-NL", "pl-PL", "pt-BR", "sv-SE", "tr-TR", "uk-UA", "zh-CN"),
    )
}


def resolve_locale(tag: str) -> str:
    """Return `en-US` for `en`, and `en-GB` for `en-gb`. A language with no default region is unchanged."""
    language, *subtags = (tag or "en").split("-")
    if not subtags:
        return _DEFAULT_LOCALES.get(language, language)
    return "-".join([language, *(subtag.upper() if len(subtag) == 2 else subtag for subtag in subtags)])
