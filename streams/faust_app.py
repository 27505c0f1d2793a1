"""Faust, set up so that it loses nothing and shows nothing."""

import logging
import socket
from contextlib import suppress
from typing import Any

import faust
from faust.tables import TableManager

from streams.failure import Repeats, exit_on_failure
from streams.faust_consumer import Transport
from streams.kafka.clients import tls_context
from streams.ownership import Ownership
from streams.settings import Settings
from streams.tuning import tune_interpreter

_WEB_PORTS = range(6066, 6166)


class _PlainWorker(faust.Worker):
    """No spinner, which hides the cursor and has every debug line built, and stderr left alone."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["redirect_stdouts"] = False
        super().__init__(*arguments, **options)
        self.spinner = None


class _NoTables(TableManager):
    """Faust would wait a second for tables to be declared."""

    async def on_start(self) -> None:
        await self._update_channels()
        await self.recovery.start()


class WorkerApp(faust.App):
    ownership: Ownership

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        super().__init__(
            settings.prefix,
            broker=[f"kafka://{address}" for address in settings.brokers],
            broker_credentials=_credentials(settings),
            broker_client_id=settings.prefix,
            broker_max_poll_records=4000,
            broker_session_timeout=settings.session_timeout_seconds,
            broker_heartbeat_interval=2,
            consumer_auto_offset_reset="earliest",
            consumer_max_fetch_size=2**19,  # For a partition, so that several share a fetch.
            datadir=settings.folder.root,
            key_serializer="raw",
            value_serializer="raw",  # The JSON codec acknowledges what it can't read.
            stream_buffer_maxsize=1,  # A message is a whole fetch.
            stream_recovery_delay=0,
            table_standby_replicas=0,  # There are no tables, and this picks the plain assignor.
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_bind=settings.web_host,
            web_host=settings.web_host,
            web_port=settings.web_port or _free_port(settings.web_host),
            TableManager=_NoTables,
            Worker=_PlainWorker,
        )

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)

    async def on_first_start(self) -> None:
        logging.getLogger("streams").setLevel(logging.INFO)
        # At debug level aiokafka logs whole records.
        logging.getLogger("aiokafka").setLevel(max(logging.INFO, logging.getLogger().level))
        for handler in logging.getLogger().handlers:
            handler.setLevel(min(handler.level, logging.INFO))
            handler.addFilter(Repeats())
        with exit_on_failure():
            self.ownership = Ownership(self._settings)
        tune_interpreter()
        await super().on_first_start()


def _credentials(settings: Settings) -> faust.SASLCredentials | faust.SSLCredentials | None:
    context = tls_context(settings)
    if settings.sasl_password:
        return faust.SASLCredentials(
            username=settings.sasl_username,
            password=settings.sasl_password.get_secret_value(),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return faust.SSLCredentials(context) if context else None


def _free_port(host: str) -> int:
    """So that a second worker on the same machine starts without being given one."""
    for port in _WEB_PORTS:
        with suppress(OSError), socket.create_server((host, port)):
            return port
    return _WEB_PORTS[0]
