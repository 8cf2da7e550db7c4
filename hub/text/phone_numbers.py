"""Parsing, normalization and comparison of phone numbers across national and international formats."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Annotated

import phonenumbers
from pydantic import AfterValidator

from hub.text import input_normalization

MIN_NUMBER_DIGITS = 6  # A shorter number is an extension.
MAX_NUMBER_DIGITS = 20

# A country calling code, followed by a trunk prefix 0 that is set apart, as in "+44 (0)20".
_TRUNK_ZERO_PATTERN = re.compile(r"\(?(?:\+ ?|00 ?|(?=\d+ ?\(0\)))([1-9]\d{0,2})[ ().-]+(0)")


def _validate_country_code(code: str) -> str:
    if code and code.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError("Write a country's two letters, such as PL or GB.")
    return code.upper()


CountryCode = Annotated[str, AfterValidator(_validate_country_code)]


@dataclass(frozen=True)
class PhoneNumber:
    calling_code: str  # The country calling code, or empty if it is unknown.
    national_number: str

    @classmethod
    def parse(cls, text: str, country: str) -> PhoneNumber | None:
        """Parse `text`, taking a national number to be in `country`.

        Return None if it is not a public number, such as "anonymous" or an extension.
        """
        text = normalize_dialed_number(text)
        digits = re.sub(r"\D", "", text)
        if (
            not MIN_NUMBER_DIGITS <= len(digits) <= MAX_NUMBER_DIGITS
            or len(set(digits)) == 1
            or re.match(r"\W*[A-Za-z]", text)
        ):
            return None
        as_written = _parse_possible_number(text, country)
        as_international = _parse_possible_number(f"+{digits.removeprefix('00')}", "")
        candidates = [number for number in (as_written, as_international) if number]
        if candidates:
            # Prefer a valid number to one that only has a possible length.
            best = max(candidates, key=phonenumbers.is_valid_number)
            if country or text.startswith(("+", "00")) or phonenumbers.is_valid_number(best):
                return cls(str(best.country_code), phonenumbers.national_significant_number(best))
        return cls("", digits)

    @property
    def digits(self) -> str:
        return self.calling_code + self.national_number

    @property
    def country(self) -> str:
        return phonenumbers.region_code_for_country_code(int(self.calling_code)) if self.calling_code else ""

    @property
    def digit_groups(self) -> list[str]:
        """The national number, split into the groups that are customary in its country."""
        number = _parse_possible_number(f"+{self.digits}", "") if self.calling_code else None
        formatted = (
            phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.INTERNATIONAL) if number else ""
        )
        return re.findall(r"\d+", formatted)[1:] or [self.national_number]

    def matches(self, text: str, country: str = "") -> bool:
        """Return whether `text` is this number in any format. `country` applies to a national format."""
        return PhoneNumber.parse(text, self.resolve_default_country(country)) == self

    def resolve_default_country(self, country: str) -> str:
        """Return the country in which to parse a national number for comparison with this one.

        It is `country`, or this number's own if `country` is empty.
        """
        return country.upper() if self.calling_code and country else self.country


def normalize_dialed_number(text: str) -> str:
    """Convert `text` to ASCII digits, and remove a `tel:` scheme and the undialed 0 in "+44 (0)20"."""
    text = input_normalization.normalize_digits(text).removeprefix("tel:")
    match = _TRUNK_ZERO_PATTERN.match(text)
    if match and _get_national_prefix(phonenumbers.region_code_for_country_code(int(match[1]))):
        return text[: match.start(2)] + text[match.end(2) :]
    return text


def get_number_variants(number: str, country: str) -> set[str]:
    """Return the formats in which a PBX in `country` may send the public `number`.

    International formats start with `+`, `00` or no prefix; national formats with the trunk prefix or
    none. An extension has no variants.
    """
    digits = number.removeprefix("+")
    if len(digits) < MIN_NUMBER_DIGITS or not digits.isdecimal():
        return set()
    code = str(phonenumbers.country_code_for_region(country) or "")
    prefix = _get_national_prefix(country)
    if number.startswith(("+", "00")):
        international = {digits.removeprefix("00")}
    elif prefix and digits.startswith(prefix):
        international = {code + digits.removeprefix(prefix)}
    else:
        international = {digits, code + digits}
    variants = {access_code + form for form in international for access_code in ("", "+", "00")}
    for form in international:
        national = form.removeprefix(code)
        if code and form.startswith(code) and len(national) >= MIN_NUMBER_DIGITS:
            variants |= {national, prefix + national}
    return variants


def get_caller_digits(caller: str, country: str) -> str:
    """Return the digits of `caller`, with the calling code if known. A non-numeric ID gives ""."""
    if phone_number := PhoneNumber.parse(caller, country):
        return phone_number.digits
    return caller if caller.isdecimal() else ""


@cache
def get_time_zone_country(time_zone: str) -> str:
    """Return the ISO country code of the IANA `time_zone`, or "" if it has none."""
    zone_table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    match = re.search(rf"^(\w\w)\t\S+\t{re.escape(time_zone)}\s", zone_table, re.MULTILINE)
    return match[1] if match else ""


@cache
def _get_national_prefix(country: str) -> str:
    """Return the trunk prefix of `country`.

    Where there is none, people may still write a 0, so "0" is returned, unless national numbers start with
    0, as in Italy.
    """
    number_types = phonenumbers.PhoneNumberType.FIXED_LINE, phonenumbers.PhoneNumberType.MOBILE
    examples = [phonenumbers.example_number_for_type(country, number_type) for number_type in number_types]
    if not any(examples) or any(example and example.italian_leading_zero for example in examples):
        return ""
    return phonenumbers.ndd_prefix_for_region(country, True) or "0"


def _parse_possible_number(text: str, country: str) -> phonenumbers.PhoneNumber | None:
    """Parse `text`, or return None if it is not a number of a possible length."""
    try:
        number = phonenumbers.parse(text, country or None)
    except phonenumbers.NumberParseException:
        return None
    is_possible = (
        phonenumbers.is_possible_number_with_reason(number) == phonenumbers.ValidationResult.IS_POSSIBLE
    )
    return number if is_possible else None
