"""AI Hub → Voice Agents."""

from webapp.views.agents import editor, http_tools, tester, versions
from webapp.views.agents.common import blueprint

__all__ = ["blueprint", "editor", "http_tools", "tester", "versions"]
