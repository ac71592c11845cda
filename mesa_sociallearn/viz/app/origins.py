"""Keeping other sites out: any page open in the same browser can otherwise connect to a server on this machine."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_REFUSAL = "This app answers only its own page. To reach it by another name, start it with --allow-host NAME."


def is_own_page(host: str, origin: str | None, names: Collection[str], proxies: Collection[str]) -> bool:
    """Return whether a request with these headers comes from the app's page, or from no page at all.

    Args:
        host: The Host header. Another site can point its own name at this machine, but cannot pose as an address.
        origin: The Origin header, which browsers send with every websocket.
        names: The names of this machine, in lower case.
        proxies: Other names, whose pages are trusted whatever Host their proxy passes on.
    """
    try:
        name, page = urlsplit(f"//{host}").hostname or "", urlsplit(origin or "")
        if name not in names and name not in proxies:
            ipaddress.ip_address(name)
    except ValueError:
        return False
    return origin is None or page.netloc.lower() == host.lower() or page.hostname in proxies


def own_page_only(app: ASGIApp, names: Collection[str], proxies: Collection[str]) -> ASGIApp:
    """Return an application that refuses every request and websocket that ``is_own_page`` does not pass."""
    names, proxies = {name.lower() for name in names}, {name.lower() for name in proxies}

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if not is_own_page(headers.get("host", ""), headers.get("origin"), names, proxies):
                answer = PlainTextResponse(_REFUSAL, 403) if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send)

    return checked
