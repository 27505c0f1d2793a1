"""How every Kafka client connects."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from storage.errors import WatershedError
from streams.settings import Settings

MAX_MESSAGE_BYTES = 8 * 2**20
_CONNECT_SECONDS = 6

# A failure reaches the user as one line of ours, not as the hundreds that lead up to it.
logging.getLogger("kafka").setLevel(logging.CRITICAL)


class BrokerError(WatershedError):
    """The broker can't be reached, or failed a request. It may pass."""


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    # A password implies TLS: SASL alone would send it, and every post, in the clear.
    if not (settings.tls or settings.tls_ca or settings.tls_certificate or settings.sasl_username):
        return None
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        if settings.tls_certificate:
            context.load_cert_chain(settings.tls_certificate, settings.tls_key)
    except ssl.SSLError as error:
        raise WatershedError(f"A WATERSHED_TLS_* file is not valid PEM: {error}") from None
    return context


def connection(settings: Settings) -> dict[str, Any]:
    """Arguments that kafka-python and aiokafka both take."""
    options: dict[str, Any] = {"bootstrap_servers": settings.brokers, "client_id": settings.prefix}
    if context := tls_context(settings):
        options |= {"security_protocol": "SSL", "ssl_context": context}
    if settings.sasl_password:
        options |= {
            "security_protocol": "SASL_SSL",
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": settings.sasl_password.get_secret_value(),
        }
    return options


@contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    try:
        admin = KafkaAdminClient(
            **connection(settings), bootstrap_timeout_ms=_CONNECT_SECONDS * 1000
        )
    except (KafkaError, OSError) as error:
        raise BrokerError(_why_unreachable(settings, error)) from None
    with closing(admin), kafka_errors(settings):
        yield admin


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise BrokerError(f"Kafka at {settings.broker} failed: {error}") from None


def _why_unreachable(settings: Settings, error: Exception) -> str:
    """The clients report a wrong password and a bad certificate like a broker that is down."""
    address = urlsplit(f"//{settings.brokers[0]}")
    try:
        with socket.create_connection((address.hostname, address.port or 0), timeout=2) as plain:
            if context := tls_context(settings):
                context.wrap_socket(plain, server_hostname=address.hostname).close()
    except ssl.SSLError as failure:
        return f"TLS with Kafka at {settings.broker} failed: {failure}. Check WATERSHED_TLS_CA."
    except (OSError, ValueError) as failure:
        return (
            f"No Kafka broker answers at {settings.broker} ({failure}). Start one with "
            "`watershed kafka`, or set WATERSHED_BROKER."
        )
    return (
        f"{settings.broker} is listening, but did not let this client in ({type(error).__name__}). "
        "Check that it is Kafka, and the WATERSHED_SASL_* and WATERSHED_TLS settings."
    )
