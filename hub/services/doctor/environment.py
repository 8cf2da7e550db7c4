"""Checks of the operator's environment variables, and of the resources that they name."""

import difflib
import os
import socket
from collections.abc import Iterator
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509

from hub.core.errors import ProviderError
from hub.core.settings import Settings, get_settings, is_loopback
from hub.net import smtp
from hub.services.doctor.results import CheckResult
from hub.text.pluralization import pluralize

CERTIFICATE_WARNING_DAYS = 14
_CLI_VARIABLES = ("AIHUB_TOKEN",)


def check_environment_variables() -> list[CheckResult]:
    warnings = [
        CheckResult("warning", "Settings", message)
        for message in (*_iter_unknown_variables(), *_iter_setting_conflicts())
    ]
    return warnings or [CheckResult("passed", "Settings", "They are valid, and fit together.")]


def _iter_unknown_variables() -> Iterator[str]:
    setting_names = (
        f"AIHUB_{name.upper()}" for name, field in Settings.model_fields.items() if not field.validation_alias
    )
    valid_names = [*setting_names, *_CLI_VARIABLES]
    for name in sorted(os.environ):
        if name.startswith("AIHUB_") and name not in valid_names:
            suggestions = difflib.get_close_matches(
                name, [*valid_names, "DATABASE_URL", "REDIS_URL"], 1, 0.75
            )
            yield f"The hub does not read {name}. " + (
                f"Did you mean {suggestions[0]}?" if suggestions else "Remove it."
            )


def _iter_setting_conflicts() -> Iterator[str]:
    settings = get_settings()
    call_capacity = len(settings.rtp_ports) // 2 // settings.media_processes
    if call_capacity < settings.calls_per_node:
        yield (
            f"AIHUB_RTP_PORTS has room for {pluralize(call_capacity, 'call')} on each node, "
            f"and AIHUB_CALLS_PER_NODE is {settings.calls_per_node}. "
            "Widen the range: a call takes two ports, and a bridged call four."
        )
    if settings.public_url.startswith("https") and not settings.http_proxies:
        yield "AIHUB_PUBLIC_URL is HTTPS, so a proxy stands in front. Set AIHUB_HTTP_PROXIES to 1."
    if settings.public_url.startswith("https") and not settings.stream_url.startswith("wss"):
        yield "Pages served over HTTPS cannot reach the tester. Set AIHUB_STREAM_URL to a wss:// address."
    if not (settings.http_proxies or is_loopback(settings.http_bind.host)):
        yield "AIHUB_HTTP_BIND takes passwords from the network in the clear. Put a proxy with TLS in front."


def check_advertised_address() -> list[CheckResult]:
    subject = "Advertised address"
    bind = get_settings().sip_bind
    name = get_settings().advertised_address
    if not name:
        return [CheckResult("passed", subject, "Peers are told the address that they reach the hub at.")]
    try:
        address = ip_address(socket.getaddrinfo(name, None, bind.family)[0][4][0])
    except OSError, UnicodeError:
        hint = "Set AIHUB_ADVERTISED_ADDRESS to an address or name, with no port, of AIHUB_SIP_BIND's family."
        return [CheckResult("failed", subject, f"{name} cannot be found. {hint}")]
    hint = "Set AIHUB_ADVERTISED_ADDRESS to the address that phone systems reach, or unset it."
    if address.is_unspecified or address.is_multicast or address.is_link_local:
        return [CheckResult("failed", subject, f"No phone system can send audio to {address}. {hint}")]
    if address.is_loopback and not is_loopback(bind.host):
        return [
            CheckResult("failed", subject, f"Other machines would send {address} their own audio. {hint}")
        ]
    if is_loopback(bind.host) and not address.is_loopback:
        hint = "Set AIHUB_SIP_BIND to an address that they reach, such as 0.0.0.0:5060."
        return [CheckResult("failed", subject, f"Peers are told {address}, but SIP is on loopback. {hint}")]
    return [CheckResult("passed", subject, f"Peers are told {address}.")]


def check_certificate() -> list[CheckResult]:
    if not (path := get_settings().tls_certificate):
        return []
    try:
        chain = x509.load_pem_x509_certificates(path.read_bytes())
    except OSError, ValueError:
        return [
            CheckResult(
                "failed", "Certificate", f"{path} cannot be read as PEM. Check AIHUB_TLS_CERTIFICATE."
            )
        ]
    now = datetime.now(UTC)
    end = min(certificate.not_valid_after_utc for certificate in chain)
    hint = "Renew it, and restart the media nodes."
    if end < now:
        return [CheckResult("failed", "Certificate", f"{path} expired on {end:%Y-%m-%d}. {hint}")]
    if chain[0].not_valid_before_utc > now:
        return [CheckResult("failed", "Certificate", f"{path} is not valid yet. Check this machine's clock.")]
    if (end - now).days < CERTIFICATE_WARNING_DAYS:
        return [CheckResult("warning", "Certificate", f"{path} expires on {end:%Y-%m-%d}. {hint}")]
    return [CheckResult("passed", "Certificate", f"It is valid until {end:%Y-%m-%d}.")]


def check_mail() -> list[CheckResult]:
    settings = get_settings()
    if not (settings.smtp_url or settings.mail_from or settings.alert_email):
        return [CheckResult("passed", "Mail", "It is not set up, so nobody is told of trouble by e-mail.")]
    try:
        smtp.check_smtp_server()
    except ProviderError as error:
        return [CheckResult("failed", "Mail", f"{error} Check AIHUB_SMTP_URL and AIHUB_MAIL_FROM.")]
    if not settings.alert_email:
        return [
            CheckResult("warning", "Mail", "The server answers. Set AIHUB_ALERT_EMAIL to be told of trouble.")
        ]
    return [CheckResult("passed", "Mail", f"The server would take a letter to {settings.alert_email}.")]
