"""Billing months, in the format 2027-01."""

from datetime import datetime
from zoneinfo import ZoneInfo

MONTH_PATTERN = r"2[0-9]{3}-(0[1-9]|1[0-2])"


def get_month(timestamp: datetime, timezone: str) -> str:
    return timestamp.astimezone(ZoneInfo(timezone)).strftime("%Y-%m")


def add_months(month: str, month_count: int) -> str:
    year, index = divmod(int(month[:4]) * 12 + int(month[5:]) - 1 + month_count, 12)
    return f"{year}-{index + 1:02}"


def get_month_start(month: str, timezone: str) -> datetime:
    return datetime(int(month[:4]), int(month[5:]), 1, tzinfo=ZoneInfo(timezone))


def format_month_name(month: str) -> str:
    return get_month_start(month, "UTC").strftime("%B %Y")
