"""Sending e-mail through the operator's SMTP server.

Tenants cannot choose the server, so the SSRF guard does not apply.
"""

import smtplib
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from email import policy
from email.header import Header
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import parseaddr
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from hub.core.errors import ProviderError
from hub.core.settings import SMTP_PORTS, get_settings

TIMEOUT_SECONDS = 30
MAX_SUBJECT_CHARS = 200
MAX_REPLY_CHARS = 300
_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none")


class EmailTooLargeError(ProviderError):
    """The server rejected the message because of its size (SMTP 552)."""


class OutgoingEmail(NamedTuple):
    id: str  # Goes into Message-ID. It is the same on a retry, so that a mailbox can drop a duplicate.
    to: str
    subject: str
    body: str
    sent_at: datetime
    wav_attachment: tuple[str, bytes] | None = None  # File name and content.


def get_email_unavailable_reason() -> str:
    """Return a message that names the missing SMTP settings, or "" if e-mail is configured."""
    required_settings = {
        "AIHUB_SMTP_URL": get_settings().smtp_url,
        "AIHUB_MAIL_FROM": get_settings().mail_from,
    }
    missing = " and ".join(name for name, value in required_settings.items() if not value)
    return missing and f"The hub cannot send e-mail until its operator sets {missing}."


def send_email(email: OutgoingEmail) -> None:
    """Send `email`, or raise `ProviderError`, whose `retryable` tells if another attempt may succeed."""
    with _open_session(email.to) as server:
        server.send_message(_build_message(email))


def check_smtp_server() -> None:
    """Run the SMTP dialog of an alert e-mail up to RCPT TO, without sending it. Raises `ProviderError`."""
    recipient = get_settings().alert_email
    with _open_session(recipient) as server:
        server.ehlo_or_helo_if_needed()
        sender = _build_address(*parseaddr(get_settings().mail_from)).addr_spec
        code, reply = server.mail(sender)
        if code >= 400:
            raise _create_rejection_error(f"the sender {sender}", code, reply)
        if recipient:
            code, reply = server.rcpt(_build_address("", recipient).addr_spec)
            if code >= 400:
                raise smtplib.SMTPRecipientsRefused({recipient: (code, reply)})


@contextmanager
def _open_session(to: str) -> Iterator[smtplib.SMTP]:
    """Connect and log in, and translate SMTP errors in the block to `ProviderError`."""
    if reason := get_email_unavailable_reason():
        raise ProviderError(reason)
    url = urlsplit(get_settings().smtp_url)
    try:
        with closing(_connect(url)) as server:
            _authenticate_session(server, url)
            yield server
            with suppress(OSError):  # The message was accepted, so a failed QUIT must not cause a retry.
                server.quit()
    except smtplib.SMTPAuthenticationError as error:
        raise _create_rejection_error(
            "the user name or password in AIHUB_SMTP_URL", error.smtp_code, b""
        ) from None
    except smtplib.SMTPRecipientsRefused as error:
        raise _create_rejection_error(f"the address {to}", *next(iter(error.recipients.values()))) from None
    except smtplib.SMTPResponseException as error:
        raise _create_rejection_error("the message", error.smtp_code, error.smtp_error) from None
    except smtplib.SMTPNotSupportedError as error:
        raise ProviderError(f"The mail server lacks something that is needed: {error}") from None
    except ssl.SSLCertVerificationError as error:
        raise ProviderError(f"The mail server's certificate is not trusted: {error.verify_message}") from None
    except UnicodeError:
        raise ProviderError(f"The domain of {to}, or the mail server's, is not valid.") from None
    except OSError as error:
        raise ProviderError(f"The mail server cannot be reached: {error}", retryable=True) from None


def _connect(url: SplitResult) -> smtplib.SMTP:
    host_and_port = url.hostname or "", url.port or SMTP_PORTS[url.scheme]
    if url.scheme == "smtps":
        return smtplib.SMTP_SSL(*host_and_port, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
    return smtplib.SMTP(*host_and_port, timeout=TIMEOUT_SECONDS)


def _authenticate_session(server: smtplib.SMTP, url: SplitResult) -> None:
    """Log in if `url` has a user name, always after STARTTLS unless the connection has TLS."""
    if url.scheme == "smtp+starttls" or (url.scheme == "smtp" and url.username):
        server.starttls(context=ssl.create_default_context())
    if not url.username:
        return
    user = unquote(url.username)
    password = unquote(url.password or "")
    if (user + password).isascii():
        server.login(user, password)
        return
    # smtplib's `login` supports only ASCII, although RFC 4616 allows UTF-8.
    server.ehlo_or_helo_if_needed()
    code, reply = server.docmd("AUTH PLAIN", b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _build_message(email: OutgoingEmail) -> EmailMessage:
    message = EmailMessage(_POLICY)
    sender = _build_address(*parseaddr(get_settings().mail_from))
    message["From"] = sender
    message["To"] = _build_address("", email.to)
    message["Date"] = email.sent_at
    message["Auto-Submitted"] = "auto-generated"  # RFC 3834: no out-of-office replies
    message.set_raw("Message-ID", f"<{email.id}@{sender.domain}>")
    message.set_raw("Subject", _encode_subject(email.subject))
    message.set_content(email.body)
    if email.wav_attachment:
        filename, content = email.wav_attachment
        message.add_attachment(content, "audio", "wav", filename=filename)
    return message


def _build_address(name: str, address: str) -> Address:
    user, _, domain = address.rpartition("@")
    return Address(name, user, domain.encode("idna").decode())


def _encode_subject(text: str) -> str:
    """Encode `text` as a Subject header value, without control characters.

    The email package would decode text that looks like an RFC 2047 encoded word, including line breaks in
    it, which would allow header injection.
    """
    printable = "".join(character if character >= " " else " " for character in text)
    text = " ".join(printable.split())[:MAX_SUBJECT_CHARS]
    is_plain_ascii = text.isascii() and "=?" not in text
    return Header(text, "us-ascii" if is_plain_ascii else "utf-8", header_name="Subject").encode()


def _create_rejection_error(rejected_item: str, code: int, reply: bytes | str) -> ProviderError:
    reply_text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    excerpt = " ".join(f"{code} {reply_text}".split())[:MAX_REPLY_CHARS]
    error_class = EmailTooLargeError if code == 552 else ProviderError
    return error_class(f"The mail server refused {rejected_item} ({excerpt}).", retryable=code < 500)
