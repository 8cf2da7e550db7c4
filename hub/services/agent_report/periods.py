"""The date range of a report, and the preceding range that it is compared with."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from pydantic import Field

from hub.db.tables import get_utc_now
from hub.db.tenant_scope import TenantScope
from hub.schema.base import ConfigModel, InvalidInputError, SingleLineStr, ValidationIssue
from hub.services.common.date_ranges import BoundedDate, get_start_of_day

MAX_REPORT_DAYS = 31
MAX_HOURLY_CHART_DAYS = 2
DAY = timedelta(days=1)
HOUR = timedelta(hours=1)


class AgentReportFilter(ConfigModel):
    since: BoundedDate | None = Field(None, description="The first day. By default `until`, or else today.")
    until: BoundedDate | None = Field(
        None, description="The last day. By default today, or `since` if that is later."
    )
    agent: SingleLineStr = Field("", description="An agent's slug. By default all agents.")


class TimeRange(NamedTuple):
    """A half-open range in UTC. Python subtracts times of one zone by wall clock, which ignores DST."""

    start: datetime
    end: datetime

    @property
    def hours(self) -> float:
        return (self.end - self.start) / HOUR


@dataclass(frozen=True)
class ReportPeriod:
    """The days from `first_day` to `last_day`, inclusive, as seen at the time `now`."""

    first_day: date
    last_day: date
    timezone: ZoneInfo
    now: datetime

    @classmethod
    def from_filter(cls, tenant_scope: TenantScope, report_filter: AgentReportFilter) -> ReportPeriod:
        """Resolve `report_filter` in the tenant's time zone, or raise `InvalidInputError`."""
        timezone = ZoneInfo(tenant_scope.tenant.profile.timezone)
        now = get_utc_now()
        today = now.astimezone(timezone).date()
        first_day = report_filter.since or report_filter.until or today
        period = cls(first_day, report_filter.until or max(first_day, today), timezone, now)
        if period.day_count < 1:
            raise InvalidInputError(ValidationIssue(("until",), "The last day is before the first."))
        if period.day_count > MAX_REPORT_DAYS:
            message = (
                f"A report covers {MAX_REPORT_DAYS} days at most, and this is {period.day_count:,}. "
                "Choose fewer."
            )
            raise InvalidInputError(ValidationIssue(("until",), message))
        return period

    @property
    def day_count(self) -> int:
        return (self.last_day - self.first_day).days + 1

    @property
    def full_range(self) -> TimeRange:
        return TimeRange(self._get_start_of_day(self.first_day), self._get_start_of_day(self.last_day + DAY))

    @property
    def has_ended(self) -> bool:
        return self.now >= self.full_range.end

    @property
    def elapsed_range(self) -> TimeRange:
        start, end = self.full_range
        return TimeRange(start, max(start, min(end, self.now)))

    @property
    def comparison_range(self) -> TimeRange:
        """The preceding period of equal length, cut at the same local time if this one has not ended."""
        start = self._get_start_of_day(self.first_day - self.day_count * DAY)
        end = self.full_range.start
        if self.has_ended:
            return TimeRange(start, end)
        same_time = (self.now.astimezone(self.timezone) - self.day_count * DAY).astimezone(UTC)
        return TimeRange(start, max(start, min(end, same_time)))

    @property
    def is_hourly(self) -> bool:
        return self.day_count <= MAX_HOURLY_CHART_DAYS

    @property
    def bucket_starts(self) -> list[datetime]:
        """The start of each hour or day of the chart."""
        if not self.is_hourly:
            return [self._get_start_of_day(self.first_day + index * DAY) for index in range(self.day_count)]
        start, end = self.full_range
        quarters = (start + index * HOUR / 4 for index in range(1, round(4 * self.full_range.hours)))
        hours = [time for time in quarters if time < end and time.astimezone(self.timezone).minute == 0]
        return [start, *hours]

    def _get_start_of_day(self, day: date) -> datetime:
        return get_start_of_day(day, self.timezone)
