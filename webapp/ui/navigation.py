"""The navigation menu."""

from typing import NamedTuple

from flask import request, url_for

from hub.db.tables import TenantRow
from webapp.auth import permissions


class MenuLink(NamedTuple):
    label: str
    endpoint: str
    icon: str


MENU_SECTIONS = {
    "": [MenuLink("Home", "home.show_home", "home")],
    "AI Hub": [
        MenuLink("AI Providers", "providers.list_resources", "plug-connected"),
        MenuLink("Voice Agents", "agents.list_resources", "headset"),
        MenuLink("Live Transcription", "live_transcriptions.list_resources", "microphone"),
        MenuLink("Call Transcription", "call_transcription.edit_settings", "list-details"),
        MenuLink("Voicemail Transcription", "voicemail_transcription.edit_settings", "record-mail"),
        MenuLink("Text to speech", "text_to_speech.edit_settings", "music"),
        MenuLink("MCP Servers", "mcp_servers.list_resources", "plug"),
        MenuLink("HTTP Tools", "http_tools.list_resources", "api"),
        MenuLink("Knowledge Base", "knowledge_base.list_articles", "book"),
        MenuLink("Stores", "stores.list_resources", "building-store"),
    ],
    "Telephony": [
        MenuLink("Connect", "connect.show_setup", "phone"),
        MenuLink("Trunks", "trunks.list_resources", "server"),
        MenuLink("PBX Registrations", "registrations.list_resources", "link"),
        MenuLink("DIDs", "dids.list_resources", "hash"),
        MenuLink("Refused calls", "refusals.list_rejected_calls", "phone-x"),
    ],
    "Routing": [
        MenuLink("Number Plan", "number_plan.show_number_plan", "dialpad"),
        MenuLink("Extensions", "extensions.list_resources", "device-landline-phone"),
        MenuLink("Queues", "queues.list_resources", "hourglass"),
        MenuLink("Enhanced Ring Groups", "ring_groups.list_resources", "users-group"),
        MenuLink("Call Flows", "call_flows.list_resources", "sitemap"),
        MenuLink("Sound Files", "sounds.list_resources", "music"),
    ],
    "Reports": [
        MenuLink("Live Calls", "live_calls.list_live_calls", "player-play"),
        MenuLink("AI Voice Agent", "agent_report.show_report", "headset"),
        MenuLink("CDR", "calls.list_calls", "list-details"),
        MenuLink("My Calls", "self_care.list_calls", "phone"),
        MenuLink("Voicemail", "voicemail.list_messages", "message"),
        MenuLink("Upload Audio", "uploads.import_audio", "upload"),
        MenuLink("Tickets", "tickets.list_tickets", "ticket"),
        MenuLink("Usage", "usage.show_usage", "clock"),
        MenuLink("Audit log", "audit.list_entries", "history"),
    ],
    "System": [
        MenuLink("Status", "status.show_status", "server"),
        MenuLink("Tenants", "tenants.list_tenants", "building"),
        MenuLink("Prices", "prices.edit_price_list", "building-store"),
        MenuLink("Settings", "profile.edit_settings", "settings"),
        MenuLink("Retention", "retention.edit_retention", "clock"),
        MenuLink("Erasure", "erasure.erase_number", "x"),
        MenuLink("Users", "users.list_users", "users"),
        MenuLink("E-mail", "mail.list_unsent_emails", "send"),
        MenuLink("Webhooks", "webhooks.list_resources", "link"),
        MenuLink("API tokens", "tokens.manage_tokens", "key"),
    ],
}


class MenuEntry(NamedTuple):
    link: MenuLink
    url: str
    is_current: bool


def build_menu(tenant: TenantRow | None) -> dict[str, list[MenuEntry]]:
    """Return the links that the user's role may open in `tenant`, or at system level, by section."""
    # A blueprint such as `trunks_admin` shares the menu entry of `trunks`.
    current_blueprint = (request.blueprint or "").removesuffix("_admin")
    sections: dict[str, list[MenuEntry]] = {}
    for heading, links in MENU_SECTIONS.items():
        for link in links:
            if permissions.can_access(link.endpoint, in_tenant=bool(tenant)):
                url = url_for(link.endpoint, tenant=tenant.slug if tenant else None)
                is_current = link.endpoint.partition(".")[0] == current_blueprint
                sections.setdefault(heading, []).append(MenuEntry(link, url, is_current))
    return sections
