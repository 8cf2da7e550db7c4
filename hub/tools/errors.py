"""Translation of network and parsing errors to `ToolError`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import httpx2

from hub.core.crypto import WrongKeyError
from hub.core.errors import ToolError
from hub.net.connect import UnreachableError

MAX_ERROR_MESSAGE_CHARS = 500


class ToolArgumentError(ToolError):
    """The LLM passed invalid arguments, so no request was sent."""


@contextmanager
def translate_tool_errors(service_label: str, redact: Callable[[str], str] = str) -> Iterator[None]:
    """Translate errors in the block to a `ToolError` whose message has passed through `redact`.

    `service_label` names the server in the message, such as "The API".
    """
    try:
        yield
    except (ToolError, UnreachableError, WrongKeyError) as error:
        message = str(error)
    except httpx2.TimeoutException, TimeoutError:
        message = f"{service_label} did not answer in time."
    except httpx2.InvalidURL, httpx2.LocalProtocolError:
        message = "The request could not be made. Check the URL and the headers."
    except httpx2.ConnectError:
        message = f"{service_label} cannot be reached."
    except httpx2.NetworkError, httpx2.ProtocolError, OSError:
        message = f"{service_label} dropped the connection."
    except httpx2.HTTPError as error:
        message = f"{service_label} sent an answer that cannot be used: {error}"
    # Raised when JSON has an unexpected shape. The details are omitted, as they may quote customer data.
    except ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError:
        message = f"{service_label} sent an answer that cannot be read. Check the URL."
    else:
        return
    raise ToolError(redact(message)[:MAX_ERROR_MESSAGE_CHARS]) from None
