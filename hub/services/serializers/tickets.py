"""The response models of a ticket."""

from datetime import datetime

from pydantic import Field

from hub.services.serializers.base import ResponseModel
from hub.services.tickets.service import TicketStatus


class TicketAnswerResponse(ResponseModel):
    question: str
    answer: str | None


class TicketCommentResponse(ResponseModel):
    at: datetime
    author: str = Field(description="Empty for the hub's own, which is the transcript.")
    text: str


class TicketResponse(ResponseModel):
    id: int
    call_id: str | None
    created_at: datetime
    status: TicketStatus
    caller: str
    variant: str
    subject: str
    queue: str
    category: str
    priority: str
    summary: str
    answers: list[TicketAnswerResponse]
    problem: str = Field(validation_alias="error_message", description="Why no model read the call.")


class TicketDetailResponse(TicketResponse):
    comments: list[TicketCommentResponse]
