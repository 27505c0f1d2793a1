"""Runs the console: its pages, its desk, and a sender for each webhook."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from waitress.server import create_server

from streams.console.app import MAX_BODY_BYTES, create_app
from streams.console.context import Site
from streams.console.desk import Desk
from streams.console.notices import Sender, targets_of
from streams.console.published import Published
from streams.failure import exit_on_failure
from streams.settings import Settings

_IDLE_SECONDS = 0.5


def address(settings: Settings) -> str:
    if settings.console_url:
        return str(settings.console_url).rstrip("/")
    return f"http://{settings.console_host}:{settings.console_port}"


@contextmanager
def serving(settings: Settings) -> Iterator[None]:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    published, stop = Published(settings.folder), threading.Event()
    server = create_server(
        create_app(Site(settings, published)),
        host=settings.console_host,
        port=settings.console_port,
        threads=16,  # Most of them wait for events to be stored.
        max_request_body_size=MAX_BODY_BYTES,
        # Beyond these, waitress would put post text in a temporary file.
        inbuf_overflow=MAX_BODY_BYTES + 1,
        outbuf_overflow=2**30,
        asyncore_use_poll=True,  # select() fails once a thousand files are open.
        ident="watershed",
    )
    desk = Desk(settings, published)
    desk.tend()
    senders = (Sender(settings, published, to, address(settings)) for to in targets_of(settings))
    threads = [
        threading.Thread(target=_repeat, args=(step, stop), daemon=True)
        for step in (desk.tend, *(sender.send_next for sender in senders))
    ]
    for thread in (*threads, threading.Thread(target=server.run, daemon=True)):
        thread.start()
    try:
        yield
    finally:
        stop.set()
        server.task_dispatcher.shutdown()
        for thread in threads:
            thread.join()


def _repeat(step: Callable[[], bool], stop: threading.Event) -> None:
    """A failure ends the process: a console that showed an old queue would be worse than none."""
    with exit_on_failure():
        while not stop.is_set():
            if not step():
                stop.wait(_IDLE_SECONDS)
