"""The names, titles and descriptions under which classes appear in the OpenAPI document.

Generated clients depend on these, so they do not follow Python's names. A class that is not listed is
published under its own name, without a description. Class docstrings are never published.
"""

from dataclasses import KW_ONLY, dataclass

from pydantic.json_schema import JsonSchemaMode


@dataclass(frozen=True)
class PublishedSchema:
    name: str
    _: KW_ONLY
    description: str = ""
    title_format: str = ""  # For a generic class. `{}` is the title of the type argument.
    key: str = ""  # The key in `components/schemas`, if it is not `name`.
    request_key: str = ""  # Replaces `key` for request bodies.
    alias: str = ""  # A second key that holds a copy of the definition.

    def get_key(self, mode: JsonSchemaMode) -> str:
        if mode == "validation" and self.request_key:
            return self.request_key
        return self.key or self.name


# Keyed by class name.
PUBLISHED_SCHEMAS = {
    "AgentEnabledBody": PublishedSchema("Switch"),
    "AgentJoinedEvent": PublishedSchema(
        "AgentJoined", description="The entries that follow are this agent's, until another joins."
    ),
    "AgentReportResponse": PublishedSchema("AgentReport"),
    "AgentTestCase": PublishedSchema("Check"),
    "AgentVersionResponse": PublishedSchema("Version"),
    "ArticleRequest": PublishedSchema("SentArticle"),
    "ArticleResponse": PublishedSchema("SavedArticle"),
    "ArticleSummaryResponse": PublishedSchema("Listed"),
    "AssignmentRequest": PublishedSchema("Assignment", title_format="Assignment[{}]"),
    "AssignmentResponse": PublishedSchema("Assigned", title_format="Assigned[{}]"),
    "AuditEntryResponse": PublishedSchema("AuditEntry"),
    "BackgroundAudioConfig": PublishedSchema("Ambience"),
    "BackgroundSound": PublishedSchema("Background"),
    "BargeInConfig": PublishedSchema("Interruptions"),
    "BillingTermsResponse": PublishedSchema("Terms"),
    "CallContextResponse": PublishedSchema("CallContext"),
    "CallDetailResponse": PublishedSchema("WholeCall"),
    "CallEndedEvent": PublishedSchema("Ended"),
    "CallLimits": PublishedSchema("Limits"),
    "CallParties": PublishedSchema("Parties"),
    "CallProgressResponse": PublishedSchema("CallProgress"),
    "CallQueue": PublishedSchema(
        "Queue",
        key="PeopleQueue",
        request_key="Queue-Input",
        description="Keeps trying its members, for one caller after another.",
    ),
    "CallResponse": PublishedSchema("Call"),
    "CallStartedEvent": PublishedSchema("Started"),
    "CallSummaryResponse": PublishedSchema("CallSummary"),
    "CallTranscriptionConfig": PublishedSchema(
        "CallTranscription", description="It is off until it has a provider."
    ),
    "CallerMuteConfig": PublishedSchema("IgnoreCaller"),
    "CascadeConfig": PublishedSchema("Cascade"),
    "ChartIntervalResponse": PublishedSchema("ChartStep"),
    "CheckResultResponse": PublishedSchema("Checked"),
    "ClusterStatus": PublishedSchema("Status", key="StatusStatus__2"),
    "CollectedField": PublishedSchema("Collected"),
    "CommentRequest": PublishedSchema("NewComment"),
    "ContextUpdateRequest": PublishedSchema("News"),
    "CreateContextRequest": PublishedSchema("Opening"),
    "CreateContextResponse": PublishedSchema("Opened"),
    "CreateTestCallRequest": PublishedSchema("Booking"),
    "CreateTestCallResponse": PublishedSchema("Booked"),
    "CreatedTokenResponse": PublishedSchema("NewToken"),
    "DeletionCountsResponse": PublishedSchema("Amount"),
    "DeliveryAttemptResponse": PublishedSchema("Attempt"),
    "DeliveryResponse": PublishedSchema("Delivery"),
    "Destination": PublishedSchema("Destination", description="One of these, or none."),
    "DiagnosisResponse": PublishedSchema("Verdict", key="CallsVerdict"),
    "DifferenceResponse": PublishedSchema("Difference"),
    "DiskUsage": PublishedSchema("Disk"),
    "DocumentUploadRequest": PublishedSchema("Document"),
    "DraftResponse": PublishedSchema("Draft"),
    "DraftStatus": PublishedSchema("Standing"),
    "DtmfEvent": PublishedSchema("KeyPressed"),
    "DtmfInputConfig": PublishedSchema("Keypad"),
    "EmailTestRequest": PublishedSchema("Trial"),
    "EmbeddingsConfig": PublishedSchema("Embeddings"),
    "EndpointingConfig": PublishedSchema("TurnTaking"),
    "ErasureRequest": PublishedSchema("Request"),
    "ErrorDetail": PublishedSchema("Error"),
    "ErrorRecord": PublishedSchema("Mishap"),
    "ErrorResponse": PublishedSchema("ErrorAnswer"),
    "FailedJobGroup": PublishedSchema("FailedJobs"),
    "FallbackConfig": PublishedSchema("Fallback"),
    "FieldIssueResponse": PublishedSchema("FieldProblem"),
    "FillerPhrases": PublishedSchema("Fillers"),
    "FindingResponse": PublishedSchema("Finding"),
    "FlowStep": PublishedSchema("Step"),
    "HealthIssue": PublishedSchema("Trouble"),
    "HealthIssueListResponse": PublishedSchema("Troubles"),
    "HostStatus": PublishedSchema("Host"),
    "HttpHeader": PublishedSchema("Header"),
    "HttpToolTestRequest": PublishedSchema("Sample"),
    "HttpToolTestResponse": PublishedSchema("Tried"),
    "IncompleteTurnConfig": PublishedSchema("IncompleteTurns"),
    "IndexingProgressResponse": PublishedSchema("Indexed"),
    "JobQueueStats": PublishedSchema("Queue", key="QueuesQueue"),
    "JobResponse": PublishedSchema("Job"),
    "JobStatusResponse": PublishedSchema("Progress"),
    "KnowledgeDirectory": PublishedSchema("Directory"),
    "KnowledgeResult": PublishedSchema("Result", key="SearchingResult"),
    "KnowledgeSearchConfig": PublishedSchema("KnowledgeSearch"),
    "KnowledgeSearchResponse": PublishedSchema("Found"),
    "LegAnsweredEvent": PublishedSchema("Connected", description="The person of this leg answered."),
    "LegResponse": PublishedSchema("Leg"),
    "LegStartedEvent": PublishedSchema(
        "Reached", description="Begins a leg that is not an agent's. A leg lasts until the next begins."
    ),
    "LiveTranscriptResponse": PublishedSchema("LiveText"),
    "LiveTranscriptionHealth": PublishedSchema(
        "Status", key="StatusStatus__1", description="What is wrong with each, if anything."
    ),
    "LiveUtterance": PublishedSchema("Utterance"),
    "LlmConfig": PublishedSchema("LanguageModel"),
    "LlmConfigWithBackups": PublishedSchema("LanguageModelWithBackups"),
    "MarkVoicemailRequest": PublishedSchema("Marking"),
    "McpServerTestResponse": PublishedSchema("Tools"),
    "MediaQualityEvent": PublishedSchema(
        "Quality", description="How the network treated one party's audio. Written as they leave the call."
    ),
    "MenuKey": PublishedSchema("Key"),
    "ModelCatalogRequest": PublishedSchema("Use"),
    "ModelCatalogResponse": PublishedSchema("Offer"),
    "NameRequest": PublishedSchema("Named"),
    "NetworkQualityResponse": PublishedSchema(
        "NetworkFigures", description="The far ones and the round trip are null if the party sent no RTCP."
    ),
    "NodeLoad": PublishedSchema("Load", description="Of a media node."),
    "NoteEvent": PublishedSchema(
        "Noted",
        description="A sentence for the admin, such as that the call was held or why a transfer failed.",
    ),
    "NumberPlanEntryResponse": PublishedSchema("Numbered"),
    "OnlineStore": PublishedSchema("Store"),
    "OpeningPeriod": PublishedSchema("Period"),
    "OrderStatusConfig": PublishedSchema("OrderStatus"),
    "PageResponse": PublishedSchema("Page", title_format="PageOf{}"),
    "PbxRegistration": PublishedSchema(
        "Registration", description="The hub as an extension of a phone system."
    ),
    "Phrase": PublishedSchema(
        "Line",
        key="Line-Input",
        alias="LinesLine",
        description="In a file, plain text stands for fixed words.",
    ),
    "ProcessInfo": PublishedSchema("Process"),
    "ProviderCapability": PublishedSchema("Scope"),
    "ProviderFailure": PublishedSchema("Failure"),
    "ProviderFailureListResponse": PublishedSchema("Failures"),
    "RealtimeConfig": PublishedSchema("Realtime"),
    "RealtimeConfigWithBackups": PublishedSchema("RealtimeWithBackups"),
    "RecordingUploadRequest": PublishedSchema("Recording", description="One file, or one for each side."),
    "RegisteredPhoneResponse": PublishedSchema("Phone"),
    "RegistrationStateResponse": PublishedSchema("RegistrationState"),
    "RejectedCall": PublishedSchema("Refusal"),
    "ReportMetricResponse": PublishedSchema("Figure"),
    "ReportRowResponse": PublishedSchema("ReportLine"),
    "ResendCountResponse": PublishedSchema("Resent"),
    "ResourceReferenceResponse": PublishedSchema("Mention"),
    "ResourceTestResponse": PublishedSchema("Verdict", key="TryingVerdict"),
    "RetentionPolicy": PublishedSchema("Retention"),
    "RingGroup": PublishedSchema(
        "RingGroup", description="Tries its members once, while the caller hears ringing."
    ),
    "SampleCallResponse": PublishedSchema("Played"),
    "ServiceHealth": PublishedSchema("Service"),
    "SettingsPatchRequest": PublishedSchema("SettingsChange"),
    "SharedToolPhrases": PublishedSchema(
        "ToolLines",
        description="What one agent says around a tool that it shares, in place of the tool's own lines.",
    ),
    "SigningSecretResponse": PublishedSchema("SigningSecret"),
    "SipMessageEvent": PublishedSchema(
        "SipMessage",
        description=(
            "Without credentials and SRTP keys. It may hold a withheld number, so only admins read it."
        ),
    ),
    "SnippetResponse": PublishedSchema("Snippet"),
    "SoundFile": PublishedSchema(
        "Sound",
        description=(
            "One that has text gets its audio from text to speech, and has none until that is done."
        ),
    ),
    "SoundUploadRequest": PublishedSchema("SoundFile"),
    "SpoolBacklog": PublishedSchema("Backlog"),
    "StoreTestResponse": PublishedSchema("Statuses"),
    "StreamRequest": PublishedSchema("Wish"),
    "StreamResponse": PublishedSchema("Issued"),
    "StreamResult": PublishedSchema("Result", key="ContextsResult"),
    "SttConfig": PublishedSchema("Recognition"),
    "SttConfigWithBackups": PublishedSchema("RecognitionWithBackups"),
    "SummaryConfig": PublishedSchema("Summaries"),
    "SystemUsageResponse": PublishedSchema("AllUsage"),
    "TenantProfile": PublishedSchema("Profile"),
    "TenantUsageResponse": PublishedSchema("Usage"),
    "TenantUsageTotalResponse": PublishedSchema("TenantTotal"),
    "TextToSpeechConfig": PublishedSchema("TextToSpeech"),
    "TicketAnswerResponse": PublishedSchema("Reply"),
    "TicketCommentResponse": PublishedSchema("Comment"),
    "TicketConfig": PublishedSchema("Tickets"),
    "TicketDetailResponse": PublishedSchema("WholeTicket"),
    "TicketRequestEvent": PublishedSchema(
        "Brief", description="What the call's ticket is to be made from, as the agent had it when it joined."
    ),
    "TicketResponse": PublishedSchema("Ticket"),
    "TicketUpdate": PublishedSchema("Handling"),
    "TicketVariant": PublishedSchema("Variant"),
    "TokenResponse": PublishedSchema("Token"),
    "TokenSettings": PublishedSchema("Label"),
    "ToolCallEvent": PublishedSchema("ToolRan"),
    "ToolCallResponse": PublishedSchema("ToolCall"),
    "ToolParameter": PublishedSchema("Parameter"),
    "TranscriptGapEvent": PublishedSchema(
        "Untranscribed",
        description=("The provider did not hear this part of the call, so the live transcript is not whole."),
    ),
    "TranscriptGapResponse": PublishedSchema("Gap"),
    "TranscriptResponse": PublishedSchema("Transcription"),
    "TranscriptSegmentEvent": PublishedSchema(
        "Transcribed",
        description=(
            "A finished sentence of a live transcription. The last may be written after the call's end."
        ),
    ),
    "TranscriptSegmentResponse": PublishedSchema("Segment"),
    "TranscriptionStartedEvent": PublishedSchema(
        "Transcribing", description="Live transcription began. It goes on to the end of the call."
    ),
    "TtsConfig": PublishedSchema("Synthesis"),
    "TtsConfigWithBackups": PublishedSchema("SynthesisWithBackups"),
    "UsageEvent": PublishedSchema(
        "Used",
        description=(
            "What a provider did since its last such entry. A count below zero takes back an estimate."
        ),
    ),
    "UsageTotalResponse": PublishedSchema("Total"),
    "UserRequest": PublishedSchema("Membership"),
    "UserResponse": PublishedSchema("User"),
    "UserWithPasswordResponse": PublishedSchema("WithPassword"),
    "UtteranceEvent": PublishedSchema(
        "Said", description="Only what was heard. It is written when its text is known, so sort by `at`."
    ),
    "UtteranceResponse": PublishedSchema("Line", key="CallsLine"),
    "VadConfig": PublishedSchema("VoiceDetection"),
    "VoiceSampleRequest": PublishedSchema("VoiceSample"),
    "VoicemailResponse": PublishedSchema("Message"),
    "VoicemailTranscriptionConfig": PublishedSchema("VoicemailTranscription"),
    "WakePhraseConfig": PublishedSchema("Wake"),
}
