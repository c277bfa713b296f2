"""Results and status to an MQTT broker. The client has its own thread, so a dead broker holds nothing up."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic import BaseModel

from enose_daemon.lab.events import Topic
from enose_daemon.lab.settings import Mqtt
from enose_daemon.lab.station import Station

log = logging.getLogger(__name__)

# Results wait for the broker up to this many: about a week of runs.
MAX_WAITING = 1000


@contextmanager
def publishing(station: Station, settings: Mqtt) -> Iterator[None]:
    prefix = settings.topic or f"enose/{socket.gethostname()}"
    client = Client(CallbackAPIVersion.VERSION2)
    client.max_queued_messages_set(MAX_WAITING)
    client.reconnect_delay_set(1, 30)
    client.will_set(f"{prefix}/online", "false", qos=1, retain=True)
    if settings.username:
        client.username_pw_set(settings.username, settings.password.get_secret_value() if settings.password else None)
    if settings.tls:
        client.tls_set()

    def on_event(topic: Topic, data: BaseModel) -> None:
        # Only the newest status matters, so it is retained and never queued.
        result = topic == "prediction"
        client.publish(f"{prefix}/{topic}", data.model_dump_json(), qos=int(result), retain=not result)

    def connected(_: Client, __: object, ___: object, reason: ReasonCode, ____: object) -> None:
        if reason.is_failure:
            log.warning("The MQTT broker refused the connection: %s", reason)
        else:
            client.publish(f"{prefix}/online", "true", qos=1, retain=True)
            station.publish_status()

    client.on_connect = connected
    client.on_connect_fail = lambda *_: log.warning("The MQTT broker at %s does not answer", settings.host)
    client.connect_async(settings.host, settings.port)
    client.loop_start()
    try:
        with station.events.listening(on_event, "prediction", "status"):
            yield
    finally:
        client.publish(f"{prefix}/online", "false", retain=True)
        client.disconnect()
        # It may be inside a connection attempt, which would outlast the daemon's time to exit.
        stopping = threading.Thread(target=client.loop_stop, daemon=True)
        stopping.start()
        stopping.join(0.5)
