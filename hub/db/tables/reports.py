"""Statistics for the agent report. They are written at ingestion, so a report reads no call logs."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, PrimaryKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from hub.db.tables.base import TenantOwnedRow


class AgentStatsMixin(TenantOwnedRow):
    """Columns that can be summed across rows."""

    __abstract__ = True

    tenant_id: Mapped[int] = mapped_column(ForeignKey("tenants.id", ondelete="CASCADE"))
    agent: Mapped[str]  # The agent's slug, or empty for the total of all agents, which counts each call once.
    started_at: Mapped[datetime]
    calls: Mapped[int]
    transferred: Mapped[int]  # Transfers to anything but another agent.
    answered_calls: Mapped[int] = mapped_column("talks")  # Calls not abandoned before the answer.
    seconds: Mapped[float]
    delays: Mapped[str]  # Reply latencies in centiseconds, four hex digits each. Summing concatenates them.


class AgentCallRow(AgentStatsMixin):
    """The statistics of one call, and one row of the report's table."""

    __tablename__ = "agent_calls"
    __table_args__ = (
        PrimaryKeyConstraint("call_id", "agent"),
        Index(None, "tenant_id", "agent", "started_at", "call_id"),
    )

    call_id: Mapped[str] = mapped_column(ForeignKey("calls.id", ondelete="CASCADE"))
    names: Mapped[str]  # The agents' names, in order.
    transferred_to: Mapped[str]
    disconnected_by: Mapped[str]


class AgentTotalRow(AgentStatsMixin):
    """The totals of a quarter of an hour, the unit that divides the days and hours of every time zone.

    The row has no caller data and outlives the calls, so that retention does not distort trends.
    """

    __tablename__ = "agent_totals"
    __table_args__ = (PrimaryKeyConstraint("tenant_id", "agent", "started_at"),)
