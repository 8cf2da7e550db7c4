"""The SQLAlchemy table mappings."""

from hub.db.tables.accounts import ApiTokenRow, AuditRow, RecoveryCodeRow, Role, UserRow
from hub.db.tables.base import Base, TenantOwnedRow, TenantRow, UtcDateTime, generate_nonce, get_utc_now
from hub.db.tables.calls import CallExtensionRow, CallRow, LegRow, SummaryRow, TranscriptRow, VoicemailRow
from hub.db.tables.configuration import ArticleRow, IndexSegmentRow, ResourceRow, VersionRow
from hub.db.tables.erasures import ErasureRow
from hub.db.tables.identity import IdentityRow
from hub.db.tables.jobs import JobRow, JobStepRow
from hub.db.tables.reports import AgentCallRow, AgentTotalRow
from hub.db.tables.retention import INDEXES as RETENTION_INDEXES
from hub.db.tables.search import PassageRow
from hub.db.tables.tickets import CommentRow, TicketRow
from hub.db.tables.usage import PriceListRow, UsageRow, UsageTotalRow
from hub.db.tables.webhooks import DeliveryRow

__all__ = [
    "RETENTION_INDEXES",
    "AgentCallRow",
    "AgentTotalRow",
    "ApiTokenRow",
    "ArticleRow",
    "AuditRow",
    "Base",
    "CallExtensionRow",
    "CallRow",
    "CommentRow",
    "DeliveryRow",
    "ErasureRow",
    "IdentityRow",
    "IndexSegmentRow",
    "JobRow",
    "JobStepRow",
    "LegRow",
    "PassageRow",
    "PriceListRow",
    "RecoveryCodeRow",
    "ResourceRow",
    "Role",
    "SummaryRow",
    "TenantOwnedRow",
    "TenantRow",
    "TicketRow",
    "TranscriptRow",
    "UsageRow",
    "UsageTotalRow",
    "UserRow",
    "UtcDateTime",
    "VersionRow",
    "VoicemailRow",
    "generate_nonce",
    "get_utc_now",
]
