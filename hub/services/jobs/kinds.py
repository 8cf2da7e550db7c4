"""The job kinds and their properties. The names are stored in `jobs.kind`, and the API exposes them.

Handlers are in higher layers, so the worker maps each kind to its handler.
"""

from dataclasses import dataclass
from typing import Literal

from hub.cdr.usage_counter import UsageFeature

JobKind = Literal[
    "ticket",
    "upload",
    "index",
    "transcript",
    "summary",
    "voicemail_text",
    "voicemail_mail",
    "ticket_mail",
    "sound",
    "retention",
    "erasure",
]


@dataclass(frozen=True, kw_only=True)
class JobKindInfo:
    """How the jobs of one kind are scheduled, metered and deleted.

    Attributes:
        owner: What the job is deleted with. If set, the job's `subject` is a call ID.
        usage_feature: The feature that the worker charges the job's provider usage to.
        is_bulk: Whether jobs arrive in large batches, and so are scheduled after the other kinds.
        expedites: The dependent job kind, which starts immediately if this job fails permanently.
        email_label: For a job that sends e-mail, its label in the list of unsent messages.
    """

    owner: Literal["call", "voicemail"] | None = None
    usage_feature: UsageFeature | None = None
    is_bulk: bool = False
    expedites: JobKind | None = None
    email_label: str = ""

    @property
    def is_call_job(self) -> bool:
        """Whether the job's `subject` is a call ID."""
        return self.owner is not None


JOB_KINDS: dict[str, JobKindInfo] = {
    "ticket": JobKindInfo(owner="call", usage_feature="ticket"),
    "upload": JobKindInfo(is_bulk=True),
    "index": JobKindInfo(is_bulk=True),
    "transcript": JobKindInfo(owner="call", usage_feature="call_transcription", is_bulk=True),
    "summary": JobKindInfo(owner="call", usage_feature="summary"),
    "voicemail_text": JobKindInfo(
        owner="voicemail", usage_feature="voicemail_transcription", expedites="voicemail_mail"
    ),
    "voicemail_mail": JobKindInfo(owner="voicemail", email_label="Voicemail"),
    "ticket_mail": JobKindInfo(owner="call", email_label="Ticket"),
    "sound": JobKindInfo(usage_feature="text_to_speech"),
    "retention": JobKindInfo(),
    "erasure": JobKindInfo(),
}

CALL_JOB_KINDS = tuple(kind for kind, info in JOB_KINDS.items() if info.is_call_job)
VOICEMAIL_JOB_KINDS = tuple(kind for kind, info in JOB_KINDS.items() if info.owner == "voicemail")
BULK_JOB_KINDS = tuple(kind for kind, info in JOB_KINDS.items() if info.is_bulk)
EMAIL_JOB_LABELS = {kind: info.email_label for kind, info in JOB_KINDS.items() if info.email_label}
