"""The response models of a call."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from hub.cdr.events import ToolCallEvent
from hub.db.tables import CallRow
from hub.db.tenant_scope import TenantScope
from hub.services.call_diagnostics import diagnosis
from hub.services.call_diagnostics.findings import FindingCause, FindingSeverity
from hub.services.calls import job_status
from hub.services.calls.queries import list_utterances
from hub.services.serializers import voicemail
from hub.services.serializers.base import ResponseModel, create_optional_field


class LegResponse(ResponseModel):
    kind: str = Field(description="agent, call_flow, queue, ring_group, extension, outside or voicemail.")
    key: str
    name: str
    start: float = Field(description="Seconds from the answer.")
    seconds: float
    answered: bool = Field(description="By an agent or a person, so a queue's answer is the leg after it.")


class SnippetResponse(ResponseModel):
    source: str = Field(description="transcript, agent, summary or voicemail.")
    text: str


class CallResponse(ResponseModel):
    id: str
    started_at: datetime
    seconds: float
    direction: str = Field(description="inbound, internal or outbound.")
    caller: str
    callee: str
    trunk: str = Field(description="Empty when the call came by none.")
    extension: str = Field(description="The one that placed the call, or empty.")
    diverted_from: str = Field(description="The number that forwarded the call, or empty.")
    service_plan: str = Field(description="The DID's, for billing.")
    rating_extension: str = Field(description="The DID's, for billing.")
    legs: list[LegResponse] = Field(description="The call's route.")
    agents: list[str] = Field(description="The slugs of those that took part, in order.")
    outcome: str = Field(description="answered, missed, cancelled or failed.")
    outcome_detail: str = Field(description="Who answered, such as voice_agent, or else what happened.")
    transferred_to: str | None
    disconnected_by: str = Field(
        description="caller, callee, agent, transfer, system, or for an upload unknown."
    )
    test: bool
    external_id: str | None = Field(description="Of an uploaded call.")
    file_name: str = Field(description="Of an uploaded call.")
    recording: str | None = Field(description="Its address.")
    sip_trace: str | None = Field(description="Its address.")
    snippet: SnippetResponse | None = create_optional_field("In a search for words.")


class UtteranceResponse(ResponseModel):
    speaker: Literal["caller", "agent"]
    text: str
    start: float = Field(description="Seconds into the recording.")
    end: float
    interrupted: bool
    agent: str


class ToolCallResponse(ResponseModel):
    name: str
    arguments: str = Field(description="With secrets removed.")
    result: str = Field(description="With secrets removed.")
    failed: bool
    start: float = Field(validation_alias="at")
    end: float = Field(validation_alias="until")


class NetworkQualityResponse(ResponseModel):
    """One party's RTP statistics. The `far_*` fields and `round_trip_ms` are None if it sent no RTCP."""

    party: str
    codec: str
    encrypted: bool
    packets: int
    loss_percent: float
    jitter_ms: float
    far_loss_percent: float | None
    far_jitter_ms: float | None
    round_trip_ms: float | None
    mos: float


class TranscriptGapResponse(ResponseModel):
    start: float
    end: float


class TranscriptSegmentResponse(ResponseModel):
    speaker: str = Field(description="caller, callee, or mixed for one stream that holds both.")
    start: float = Field(description="Seconds into the recording.")
    end: float
    text: str
    sentiment: str | None = Field(None, description="POSITIVE, NEGATIVE, NEUTRAL or MIXED.")


class TranscriptResponse(ResponseModel):
    source: str = Field(description="live, or recording if it was made afterwards.")
    configuration: str = Field(description="Its name at the time.")
    provider: str = Field(description="Its name at the time.")
    model: str
    language: str
    redacted: bool = Field(description="By the provider. The recording's audio is not.")
    whole: bool = Field(validation_alias="is_complete", description="It has no gaps.")
    gaps: list[TranscriptGapResponse] = Field(
        description="Parts that the provider did not hear, or that a crash cut off."
    )
    segments: list[TranscriptSegmentResponse]


class CallSummaryResponse(ResponseModel):
    text: str
    provider: str
    model: str
    made_at: datetime


class JobStatusResponse(ResponseModel):
    state: Literal["none", "working", "failed", "done"]
    progress: str = Field(description="A sentence, while it is working.")
    problem: str = Field(description="Why the last attempt failed. If it is working, the hub will try again.")
    refusal: str = Field(description="Why it cannot be asked for now, or empty.")


class CallProgressResponse(ResponseModel):
    transcript: JobStatusResponse
    summary: JobStatusResponse


class FindingResponse(ResponseModel):
    harm: FindingSeverity = Field(description="An impaired call went on despite a fault.")
    cause: FindingCause
    name: str = Field(description="The provider's or tool's, or the party's number, if it is known.")
    summary: str
    evidence: str
    advice: str = Field(description="Empty if the evidence holds it.")
    at: float | None = Field(description="Seconds into the call.")


class DiagnosisResponse(ResponseModel):
    state: diagnosis.DiagnosisState = Field(
        description="The worst harm, or healthy, or for an upload unknown."
    )
    summary: str
    findings: list[FindingResponse] = Field(description="The worst first.")


class CallDetailResponse(CallResponse):
    verdict: DiagnosisResponse = Field(
        description="What made the call slow or made it fail. It is for admins."
    )
    transcript: list[UtteranceResponse] = Field(description="What agents heard and said.")
    transcription: TranscriptResponse | None = Field(description="What people said to one another.")
    summary: CallSummaryResponse | None
    progress: CallProgressResponse
    tools: list[ToolCallResponse]
    quality: list[NetworkQualityResponse] = Field(description="For each party.")
    voicemail: voicemail.VoicemailResponse | None


def serialize_call(call: CallRow, base_url: str, snippet: object = None) -> CallResponse:
    computed_fields = {
        "agents": [leg.key for leg in call.agent_legs],
        "recording": f"{base_url}/calls/{call.id}/recording" if call.recording else None,
        "sip_trace": f"{base_url}/calls/{call.id}/sip-trace" if call.sip_trace else None,
        "snippet": snippet,
    }
    return CallResponse.model_validate(
        {name: getattr(call, name) for name in CallResponse.model_fields.keys() - computed_fields}
        | computed_fields
    )


def serialize_call_detail(tenant_scope: TenantScope, call: CallRow, base_url: str) -> CallDetailResponse:
    # Read the job states first, so that a result that is reported as done is included.
    progress = CallProgressResponse(
        transcript=serialize_artifact_status(tenant_scope, call, "transcript"),
        summary=serialize_artifact_status(tenant_scope, call, "summary"),
    )
    utterances = [
        UtteranceResponse(
            speaker=utterance.speaker,
            text=utterance.text,
            start=utterance.at,
            end=utterance.until,
            interrupted=utterance.interrupted,
            agent=leg.key,
        )
        for leg in call.legs
        for utterance in list_utterances(leg)
    ]
    detail_fields = {
        "verdict": diagnosis.diagnose_call(call),
        "transcript": utterances,
        "transcription": call.transcript,
        "summary": call.summary,
        "progress": progress,
        "tools": [event for event in call.entries if isinstance(event, ToolCallEvent)],
        "quality": call.quality,
        "voicemail": voicemail.serialize_voicemails(tenant_scope, [call.voicemail], base_url)[0]
        if call.voicemail
        else None,
    }
    return CallDetailResponse.model_validate(dict(serialize_call(call, base_url)) | detail_fields)


def serialize_artifact_status(
    tenant_scope: TenantScope, call: CallRow, artifact: job_status.CallArtifact
) -> JobStatusResponse:
    return JobStatusResponse.model_validate(job_status.get_artifact_status(tenant_scope, call, artifact))
