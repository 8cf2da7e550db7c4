import re

import pytest
from sipmessage import uri

from media.sip.exceptions import ParserPatchError
from media.sip.parser_patches import apply_parser_patches, patch_pattern


def test_replacements_are_applied_in_order():
    assert patch_pattern(re.compile("a+"), ("a", "b"), ("b+", "c")).pattern == "c"


def test_a_replacement_that_does_not_match_raises():
    with pytest.raises(ParserPatchError, match="does not contain 'x'"):
        patch_pattern(re.compile("a+"), ("a", "b"), ("x", "y"))


def test_applying_the_patches_is_idempotent():
    apply_parser_patches()
    patched = uri.SIP_URI_PATTERN
    apply_parser_patches()
    assert uri.SIP_URI_PATTERN is patched
