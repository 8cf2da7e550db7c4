"""The settings of an Amazon Transcribe stream, and the query parameters that they produce."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from hub.schema.base import ChoiceLabels, ConfigModel, ValidationIssue, require_choice, require_pattern

DEFAULT_REGION = "us-east-1"
# A region becomes part of a host name, so only these are accepted.
REGIONS = {
    "us-east-1": "US East (N. Virginia)",
    "us-east-2": "US East (Ohio)",
    "us-west-2": "US West (Oregon)",
    "af-south-1": "Africa (Cape Town)",
    "ap-southeast-5": "Asia Pacific (Malaysia)",
    "ap-south-1": "Asia Pacific (Mumbai)",
    "ap-northeast-2": "Asia Pacific (Seoul)",
    "ap-southeast-1": "Asia Pacific (Singapore)",
    "ap-southeast-2": "Asia Pacific (Sydney)",
    "ap-southeast-7": "Asia Pacific (Thailand)",
    "ap-northeast-1": "Asia Pacific (Tokyo)",
    "ca-central-1": "Canada (Central)",
    "eu-central-1": "Europe (Frankfurt)",
    "eu-west-1": "Europe (Ireland)",
    "eu-west-2": "Europe (London)",
    "eu-central-2": "Europe (Zurich)",
    "mx-central-1": "Mexico (Central)",
    "sa-east-1": "South America (São Paulo)",
    "us-gov-east-1": "AWS GovCloud (US-East)",
    "us-gov-west-1": "AWS GovCloud (US-West)",
}
REGIONS_WITHOUT_COMPREHEND = frozenset(
    {"af-south-1", "ap-southeast-5", "ap-southeast-7", "eu-central-2", "mx-central-1", "sa-east-1"}
    | {"us-gov-east-1"}
)
_REGION_LABELS = {"": "The provider's"} | REGIONS
_ENTITY_LABELS = {
    "ALL": "All",
    "ADDRESS": "Address",
    "AGE": "Age",
    "BANK_ACCOUNT_NUMBER": "Bank account number",
    "BANK_ROUTING": "Bank routing number",
    "CREDIT_DEBIT_CVV": "Card security code",
    "CREDIT_DEBIT_EXPIRY": "Card expiry date",
    "CREDIT_DEBIT_NUMBER": "Card number",
    "DATE_TIME": "Date or time",
    "EMAIL": "Email address",
    "LICENSE_PLATE": "License plate",
    "NAME": "Name",
    "PASSPORT_NUMBER": "Passport number",
    "PASSWORD": "Password",
    "PHONE": "Phone number",
    "PIN": "PIN",
    "SSN": "Social Security number",
    "USERNAME": "Username",
    "VEHICLE_IDENTIFICATION_NUMBER": "Vehicle identification number",
}
_STABILITY_LABELS = {"": "None", "low": "Low", "medium": "Medium", "high": "High"}
_FILTER_METHOD_LABELS = {"": "None", "mask": "Mask", "remove": "Remove", "tag": "Tag"}

_AwsName = Annotated[
    str,
    Field(max_length=200),
    require_pattern(r"[0-9A-Za-z._-]*", "Use letters, digits, dots and dashes, as in AWS."),
]


class AwsSttSettings(ConfigModel):
    region: Annotated[str, ChoiceLabels(_REGION_LABELS), require_choice(_REGION_LABELS)] = Field(
        "",
        title="Region",
        description="Where the audio goes. The provider's is the one in its URL, or else US East.",
    )
    content_identification: bool = Field(
        False,
        title="Content identification",
        description="Labels personal details in finished sentences, as in [NAME: Ann].",
    )
    content_redaction: bool = Field(
        False,
        title="Content redaction",
        description="Takes personal details out of the text. Only finished sentences are sent.",
    )
    pii_entity_types: Annotated[
        list[Annotated[str, require_choice(_ENTITY_LABELS)]], ChoiceLabels(_ENTITY_LABELS)
    ] = Field(
        [],
        title="PII entity types",
        description="The details to identify or redact. With none chosen, all are.",
    )
    partial_results_stabilization: bool = Field(
        False,
        title="Partial results stabilization",
        description="Only the last few words of a guess may change.",
    )
    partial_results_stability: Annotated[
        str, ChoiceLabels(_STABILITY_LABELS), require_choice(_STABILITY_LABELS)
    ] = Field(
        "",
        title="Partial results stability",
        description="High settles sooner, and low is more accurate.",
    )
    language_model_name: _AwsName = Field(
        "",
        title="Custom language model name",
        description="AWS uses it only if its language is the one chosen here.",
    )
    vocabulary_name: _AwsName = Field(
        "", title="Vocabulary name", description="A custom vocabulary in the same region and language."
    )
    vocabulary_filter_name: _AwsName = Field(
        "",
        title="Vocabulary filter name",
        description="A list of unwanted words in the same region and language.",
    )
    vocabulary_filter_method: Annotated[
        str, ChoiceLabels(_FILTER_METHOD_LABELS), require_choice(_FILTER_METHOD_LABELS)
    ] = Field(
        "",
        title="Vocabulary filter method",
        description="Mask writes ***, remove leaves the word out, and tag writes [FILTERED: word].",
    )
    sentiment_analysis: bool = Field(
        False,
        title="Sentiment analysis",
        description="Comprehend rates each finished sentence. The key needs comprehend:DetectSentiment.",
    )

    def iter_issues(self) -> Iterator[ValidationIssue]:
        if self.content_identification and self.content_redaction:
            yield ValidationIssue(
                ("content_redaction",), "Choose content identification or redaction, not both."
            )
        if self.pii_entity_types and not (self.content_identification or self.content_redaction):
            yield ValidationIssue(
                ("pii_entity_types",), "Turn on content identification or redaction, or choose none."
            )
        if self.partial_results_stability and not self.partial_results_stabilization:
            yield ValidationIssue(("partial_results_stability",), "Turn on stabilization, or choose None.")
        if self.vocabulary_filter_method and not self.vocabulary_filter_name:
            yield ValidationIssue(
                ("vocabulary_filter_name",), "Name the filter, or choose None as its method."
            )
        if self.vocabulary_filter_name and not self.vocabulary_filter_method:
            yield ValidationIssue(("vocabulary_filter_method",), "Choose what the filter does to its words.")
        if self.sentiment_analysis and self.region in REGIONS_WITHOUT_COMPREHEND:
            yield ValidationIssue(
                ("sentiment_analysis",), f"Amazon Comprehend is not in {REGIONS[self.region]}."
            )

    def build_query(self) -> dict[str, str]:
        entities = ["ALL"] if "ALL" in self.pii_entity_types else sorted(set(self.pii_entity_types))
        query = {
            "content-identification-type": "PII" if self.content_identification else "",
            "content-redaction-type": "PII" if self.content_redaction else "",
            "pii-entity-types": ",".join(entities),
            "enable-partial-results-stabilization": "true" if self.partial_results_stabilization else "",
            "partial-results-stability": self.partial_results_stability,
            "language-model-name": self.language_model_name,
            "vocabulary-name": self.vocabulary_name,
            "vocabulary-filter-name": self.vocabulary_filter_name,
            "vocabulary-filter-method": self.vocabulary_filter_method,
        }
        return {name: value for name, value in query.items() if value}
