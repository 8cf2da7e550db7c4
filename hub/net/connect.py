"""Opening TCP and TLS connections. Every tenant-supplied address goes through `connect_guarded`."""

import socket
import ssl
from contextlib import ExitStack
from functools import cache

from hub.net import ssrf

CONNECT_TIMEOUT_SECONDS = 5.0


class UnreachableError(OSError):
    """No connection was established. The message is shown to the admin."""

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


@cache
def get_tls_context(alpn: str) -> ssl.SSLContext:
    """Return a TLS context that trusts the system's CAs, or those in `SSL_CERT_FILE`.

    It is cached for each `alpn` protocol, because building one takes 20 ms.
    """
    context = ssl.create_default_context()
    if alpn:
        context.set_alpn_protocols([alpn])
    return context


def connect_guarded(
    host: str, port: int, *, tls: bool, timeout: float = CONNECT_TIMEOUT_SECONDS, alpn: str = ""
) -> socket.socket:
    """Connect to an address of `host` that the SSRF guard allows.

    With `tls`, the certificate is verified against `host`. Each address but the last gets half of `timeout`.
    Raises `UnreachableError`.
    """
    server_hostname = host if tls else None
    try:
        *first_addresses, last_address = ssrf.resolve_allowed_addresses(host, port, tls=tls)
        for address in first_addresses:
            try:
                return open_socket(address, port, server_hostname, timeout / 2, alpn)
            except OSError:
                continue
        return open_socket(last_address, port, server_hostname, timeout, alpn)
    except ssrf.BlockedAddressError as error:
        raise UnreachableError(str(error)) from None
    except ssl.SSLCertVerificationError as error:
        raise UnreachableError(
            f"The certificate of {host} is not trusted ({error.verify_message.rstrip('.')}). "
            "Check the URL, or have the operator add its authority to the system's."
        ) from None
    except ssl.SSLEOFError, ConnectionResetError:
        raise UnreachableError(
            f"{host} closed the connection at once. Check the URL.", retryable=True
        ) from None
    except ssl.SSLError as error:
        raise UnreachableError(
            f"TLS with {host} failed ({error.reason}). Check that it offers https."
        ) from None
    except (socket.gaierror, UnicodeError) as error:
        is_temporary = isinstance(error, socket.gaierror) and error.errno == socket.EAI_AGAIN
        raise UnreachableError(
            f"The name {host} was not found. Check the URL.", retryable=is_temporary
        ) from None
    except OSError as error:
        raise UnreachableError(
            f"Could not connect to {host} on port {port} ({error.strerror or 'timed out'}). "
            "Check the URL, and that the server is running.",
            retryable=True,
        ) from None


def connect_unguarded(host: str, port: int, *, tls: bool) -> socket.socket:
    """Connect without the SSRF guard. Use this only for a `host` that the operator configured."""
    sock = socket.create_connection((host, port), CONNECT_TIMEOUT_SECONDS)
    return ssl.create_default_context().wrap_socket(sock, server_hostname=host) if tls else sock


def open_socket(
    address: str, port: int, server_hostname: str | None, timeout: float, alpn: str = ""
) -> socket.socket:
    """Connect to the IP `address`, with TLS if `server_hostname` is set.

    `address` must have passed the SSRF guard, or have been configured by a system admin.
    """
    # The stack also unwinds when the greenlet is killed, which `except Exception` would miss.
    with ExitStack() as on_failure:
        sock = on_failure.enter_context(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(timeout)
        sock.connect((address, port))
        if server_hostname:
            sock = get_tls_context(alpn).wrap_socket(
                sock, server_hostname=server_hostname.removesuffix("."), do_handshake_on_connect=False
            )
            on_failure.enter_context(sock).do_handshake()
        on_failure.pop_all()
        return sock
