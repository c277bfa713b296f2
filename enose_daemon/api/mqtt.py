"""Results and status to an MQTT broker. The client has its own thread, so a dead broker holds nothing up."""

import hashlib
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import BaseModel

from enose_daemon.lab.events import Topic
from enose_daemon.lab.settings import Mqtt
from enose_daemon.lab.station import Station

log = logging.getLogger(__name__)

# Results wait for the broker up to this many: about a week of runs.
MAX_WAITING = 1000
MACHINE_ID = Path("/etc/machine-id")
# Every broker must accept a client id of up to this many letters and digits (MQTT 3.1.1, section 3.1.3.1).
CLIENT_ID_LENGTH = 23


@contextmanager
def publishing(station: Station, settings: Mqtt) -> Iterator[None]:
    prefix = settings.topic or f"enose/{socket.gethostname()}"
    client = _client(settings, settings.client_id or _default_client_id(prefix, station.settings.data))
    client.will_set(f"{prefix}/online", "false", qos=1, retain=True)
    logged: set[str] = set()

    def warn_once(trouble: str) -> None:
        """Once until the next connection: the client tries again for as long as the daemon runs."""
        if trouble not in logged:
            logged.add(trouble)
            log.warning("The MQTT broker at %s port %d %s", settings.host, settings.port, trouble)

    def on_event(topic: Topic, data: BaseModel) -> None:
        if topic == "status":
            # Only the newest status matters, so it is retained and never queued.
            client.publish(f"{prefix}/status", data.model_dump_json(), retain=True)
        elif not _enqueue(client, f"{prefix}/{topic}", data.model_dump_json()):
            warn_once(f"has {MAX_WAITING} results waiting for it. Further ones are only in the database")

    def on_connect(_: Client, __: object, ___: object, reason: ReasonCode, ____: object) -> None:
        if reason.is_failure:
            warn_once(f"refused the connection: {reason}")
            return
        logged.clear()
        if not _enqueue(client, f"{prefix}/online", "true", retain=True):
            # QoS 0 needs no place in the queue.
            client.publish(f"{prefix}/online", "true", retain=True)
        station.publish_status()

    client.on_connect = on_connect
    # paho calls this while it handles the error, and does not pass the error on.
    client.on_connect_fail = lambda *_: warn_once(f"cannot be reached: {sys.exception()}")
    client.connect_async(settings.host, settings.port)
    try:
        with station.events.listening(on_event, "prediction", "status"):
            client.loop_start()
            yield
    finally:
        client.publish(f"{prefix}/online", "false", retain=True)
        client.disconnect()
        # It may be inside a connection attempt, which would outlast the daemon's time to exit.
        stopping = threading.Thread(target=client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(0.5)


def _client(settings: Mqtt, client_id: str) -> Client:
    client = Client(CallbackAPIVersion.VERSION2, client_id)
    client.max_queued_messages_set(MAX_WAITING)
    client.reconnect_delay_set(1, 30)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if settings.tls:
        try:
            client.tls_set(str(settings.ca_file) if settings.ca_file else None)
        except OSError as error:
            raise ValueError(
                f"mqtt.ca_file: {settings.ca_file} cannot be read as PEM certificates ({error.strerror})."
            ) from None
    return client


def _default_client_id(prefix: str, data: Path) -> str:
    """The same at each start, and another for each instrument, even of Pis that share a host name.

    After a power cut the broker still holds the old connection. A new one with its id ends it at once. Otherwise it
    would time out later, and its will would turn `online` false under a daemon that is running.
    """
    machine = MACHINE_ID.read_text() if MACHINE_ID.exists() else ""
    digest = hashlib.sha256(repr((machine, prefix, str(data))).encode()).hexdigest()
    return f"enose{digest}"[:CLIENT_ID_LENGTH]


def _enqueue(client: Client, topic: str, payload: str, retain: bool = False) -> bool:
    """Publish at QoS 1, now or once the broker is back. False if the queue is full."""
    return client.publish(topic, payload, qos=1, retain=retain).rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE
