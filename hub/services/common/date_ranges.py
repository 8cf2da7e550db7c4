"""Date filters, in a tenant's time zone."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field
from sqlalchemy import ColumnElement
from sqlalchemy.orm import InstrumentedAttribute

BoundedDate = Annotated[date, Field(ge=date(1970, 1, 1), le=date(3000, 1, 1))]


def get_start_of_day(day: date, timezone: ZoneInfo) -> datetime:
    """Return the local midnight that starts `day`, in UTC."""
    return datetime.combine(day, time.min, timezone).astimezone(UTC)


def iter_date_conditions(
    column: InstrumentedAttribute[datetime], first_day: date | None, last_day: date | None, timezone: ZoneInfo
) -> Iterator[ColumnElement[bool]]:
    """Yield conditions that limit `column` to the days from `first_day` to `last_day`, inclusive."""
    if first_day:
        yield column >= get_start_of_day(first_day, timezone)
    if last_day:
        yield column < get_start_of_day(last_day + timedelta(days=1), timezone)
