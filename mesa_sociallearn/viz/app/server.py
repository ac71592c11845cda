"""Serving the page, with nothing sent anywhere else."""

import contextlib
import os
import socket
import warnings
from collections.abc import Callable, Collection, Mapping
from importlib import metadata

import uvicorn
from solara.server import settings

from ...scenarios.scenario import Scenario
from .origins import own_page_only


def serve(
    sources: Mapping[str, Callable[[], Scenario]],
    host: str,
    port: int,
    ready: Callable[[str], object],
    proxies: Collection[str] = (),
) -> None:
    """Serve scenarios until interrupted.

    Args:
        sources: For each name, a function that returns the scenario.
        host: The address to listen on.
        port: The port, or 0 for any free one.
        ready: Called with the page's address once it can be opened.
        proxies: Names by which the page is reached, other than this machine's own.
    """
    if not (found := metadata.version("ipyvuetify")).startswith("1."):
        raise ValueError(
            f"Mesa's page does not draw with ipyvuetify {found}. Run: pip install 'ipyvue<2' 'ipyvuetify<2'"
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ValueError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None
    # A frame is several small messages, which the system would otherwise hold back for a while.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Solara warns about Mesa's own hooks, and about cookies for embedded pages; no user can act on either.
    warnings.filterwarnings("ignore", category=UserWarning, module="solara")
    from mesa.visualization import solara_viz

    from . import page

    # SolaraViz takes no argument for this. Only this process, which serves no other page, is affected.
    solara_viz.ModelController = page.Transport
    page.sources.update(sources)
    settings.telemetry.mixpanel_enable = False
    # In its other mode, Solara's page loads a frame from its makers' site.
    settings.main.mode = "production"
    settings.theme.show_banner = False
    # A tab that vanishes without a goodbye would otherwise keep its model, and go on playing, for a day.
    settings.kernel.cull_timeout = "15m"
    os.environ["SOLARA_APP"] = page.__name__
    from solara.server.starlette import app

    guarded = own_page_only(app, ("localhost", host, socket.gethostname()), proxies)
    server = uvicorn.Server(
        uvicorn.Config(guarded, log_level="warning", ws_per_message_deflate=False, timeout_graceful_shutdown=2)
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])
