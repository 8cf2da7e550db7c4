"""Process-wide patches that make sipmessage's regular expressions accept what real PBXs send.

They depend on the text of the library's patterns, so a fragment that is no longer found raises an error.
"""

import re
from functools import cache

from sipmessage import address, grammar, uri, via

from media.sip.exceptions import ParserPatchError

type _Replacement = tuple[str, str]  # The library's fragment, and ours.

_QUOTED = r'"(?:[^"\\]|\\.)*"'

# Accepts IPv6 addresses, as in received=2001:db8::1.
_GENERIC_VALUE = grammar.GENERIC_VALUE, rf'(?:{_QUOTED}|[^\s;,"]+)'
# The library's fragment matches past the closing quote.
_QUOTED_STRING = grammar.QUOTED_STRING, _QUOTED
# Accepts host names such as pbx1 and pbx_1.
_HOST = grammar.HOST, r"(?:[A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])"
# Accepts feature codes such as *72#, and the empty user of a withheld number.
_USER = grammar.USER, r"[^\s:@]*"
# Accepts base64, in which proxies encode their state.
_URI_PARAMETER = grammar.URI_PARAM, r"[^\s;]+"
# Accepts unquoted display names in any script.
_DISPLAY_NAME = address.TOKEN_LWS, r'[^"<]'
# The library's fragments backtrack for seconds on a long number.
_GLOBAL_NUMBER = uri.GLOBAL_NUMBER_DIGITS, rf"\+{uri.PHONEDIGIT}+"
_LOCAL_NUMBER = uri.LOCAL_NUMBER_DIGITS, f"{uri.PHONEDIGIT_HEX}+"


def patch_pattern(pattern: re.Pattern[str], *replacements: _Replacement) -> re.Pattern[str]:
    """Return `pattern` with `replacements` applied in order. Raise ParserPatchError if one does not match."""
    text = pattern.pattern
    for fragment, replacement in replacements:
        if fragment not in text:
            raise ParserPatchError(f"sipmessage pattern {pattern.pattern!r} does not contain {fragment!r}")
        text = text.replace(fragment, replacement)
    return re.compile(text)


@cache
def apply_parser_patches() -> None:
    """Patch sipmessage's URI, Via and address patterns. Only the first call has an effect."""
    uri.SIP_URI_PATTERN = patch_pattern(uri.SIP_URI_PATTERN, _HOST, _USER, _URI_PARAMETER)
    uri.TEL_URI_PATTERN = patch_pattern(uri.TEL_URI_PATTERN, _URI_PARAMETER, _GLOBAL_NUMBER, _LOCAL_NUMBER)
    via.VIA_PATTERN = patch_pattern(via.VIA_PATTERN, _GENERIC_VALUE, _HOST)
    name_addr_pattern, addr_spec_pattern = address.ADDRESS_PATTERNS
    address.ADDRESS_PATTERNS = [
        patch_pattern(name_addr_pattern, _GENERIC_VALUE, _QUOTED_STRING, _DISPLAY_NAME),
        patch_pattern(addr_spec_pattern, _GENERIC_VALUE),
    ]
