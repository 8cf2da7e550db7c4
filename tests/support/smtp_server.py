"""A real SMTP server on loopback that records the messages it receives."""

import asyncio
import email
import email.policy
import ssl
from collections import deque
from contextlib import contextmanager
from threading import Thread
from urllib.parse import quote

from aiosmtpd.smtp import SMTP, AuthResult

from tests.doubles.http_server import create_certificate

SMTP_PASSWORD = "p@ss/word:#1"


class SmtpMailbox:
    def __init__(self):
        self.url = ""
        self.password = SMTP_PASSWORD
        self.attempted_messages = []  # Includes rejected messages.
        self.messages = []
        self.recipients = []
        self.replies = deque()  # SMTP error replies, with which the next messages are rejected.
        self.received_passwords = []

    def authenticate(self, server, session, envelope, mechanism, auth_data):
        self.received_passwords.append(auth_data.password)
        is_valid = (auth_data.login, auth_data.password) == (b"hub@example.com", self.password.encode())
        return AuthResult(success=is_valid, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if "@" in self.url and not session.authenticated:
            return "530 Sign in first"
        if address.startswith("nobody@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        content = envelope.content.replace(b"\r\n", b"\n")
        message = email.message_from_bytes(content, policy=email.policy.default)
        self.attempted_messages.append(message)
        if self.replies:
            return self.replies.popleft()
        self.messages.append(message)
        self.recipients += envelope.rcpt_tos
        return "250 OK"


@contextmanager
def run_smtp_server(set_env, directory, scheme="smtp+starttls", *, password=SMTP_PASSWORD, **options):
    """Run a server and yield its mailbox. The hub is configured to use it and to trust its certificate."""
    mailbox = SmtpMailbox()
    loop = asyncio.new_event_loop()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pem = create_certificate(directory)
    context.load_cert_chain(pem)
    options |= {"authenticator": mailbox.authenticate, "auth_require_tls": False}
    if scheme == "smtp+starttls":
        options |= {"tls_context": context, "require_starttls": True, "auth_require_tls": True}
    server = loop.run_until_complete(
        loop.create_server(
            lambda: SMTP(mailbox, hostname="localhost", loop=loop, **options),
            "127.0.0.1",
            0,
            ssl=context if scheme == "smtps" else None,
        )
    )
    thread = Thread(target=loop.run_forever)
    thread.start()
    mailbox.password = password
    mailbox.port = server.sockets[0].getsockname()[1]
    userinfo = "" if scheme == "smtp" else f"hub%40example.com:{quote(password, safe='')}@"
    mailbox.url = f"{scheme}://{userinfo}localhost:{mailbox.port}"
    set_env(
        AIHUB_SMTP_URL=mailbox.url,
        AIHUB_MAIL_FROM="AI Hub <hub@example.com>",
        AIHUB_PUBLIC_URL="https://hub.example.com/",
        SSL_CERT_FILE=pem,
    )
    try:
        yield mailbox
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        tasks = asyncio.all_tasks(loop)
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks) if tasks else asyncio.sleep(0))
        loop.close()
