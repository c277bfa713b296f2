"""The configuration file's keys, their defaults and their limits."""

from difflib import get_close_matches
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator, model_validator

from enose_daemon import config
from enose_daemon.drift import DEFAULT_METHOD, METHOD_NAMES
from enose_daemon.instrument import DividerSettings, LineSettings
from firmware_protocol import MAX_PHASE_S, Durations

SHORTEST_TOKEN = 16
Port = Annotated[int, Field(ge=0, le=65535, strict=True)]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class CycleSettings(Section):
    baseline_s: float = Field(default=Durations().baseline, gt=0, le=MAX_PHASE_S, strict=True)
    test_s: float = Field(default=Durations().test, gt=0, le=MAX_PHASE_S, strict=True)
    clean_s: float = Field(default=Durations().clean, ge=0, le=MAX_PHASE_S, strict=True)
    adaptive: bool = False

    @property
    def durations(self) -> Durations:
        return Durations(self.baseline_s, self.test_s, self.clean_s)


class Mqtt(Section):
    host: str = Field(min_length=1)
    tls: bool = False
    port: Port = 1883
    ca_file: Path | None = None
    topic: str | None = Field(default=None, pattern=r"^[^#+\x00]{1,200}$")
    client_id: str | None = Field(default=None, pattern=r"^[^\x00-\x1f]{1,200}$")
    username: str | None = None
    password: SecretStr | None = None

    @model_validator(mode="before")
    @classmethod
    def _tls_port(cls, given: Any) -> Any:
        return {"port": 8883, **given} if isinstance(given, dict) and given.get("tls") is True else given

    @model_validator(mode="after")
    def _ca_file_is_used(self) -> Self:
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` needs `tls = true`, or the connection would not be encrypted")
        return self


class Settings(Section):
    serial: str = "auto"
    baud: int = Field(default=115200, gt=0, le=12_000_000)
    data: Path = Field(default=config.DATA, validate_default=True)
    host: str = Field(default=config.HOST, min_length=1)
    http_port: Port = config.HTTP_PORT
    token: SecretStr | None = None
    allowed_hosts: tuple[str, ...] = ()
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    method: str = DEFAULT_METHOD
    learn_from_samples: bool = True
    questions: int = Field(default=12, ge=0, le=1000)
    cycle: CycleSettings = CycleSettings()
    dividers: DividerSettings | None = None
    lines: LineSettings | None = None
    mqtt: Mqtt | None = None

    @field_validator("data")
    @classmethod
    def _in_full(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @field_validator("method")
    @classmethod
    def _known(cls, method: str) -> str:
        if method not in METHOD_NAMES:
            raise ValueError(f"choose from {', '.join(METHOD_NAMES)}")
        return method

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if self.token is None:
            if not is_loopback(self.host):
                raise ValueError(
                    f"listening on {self.host} needs a token. Set `token` in the configuration file, or ENOSE_TOKEN"
                )
        elif len(token := self.token.get_secret_value()) < SHORTEST_TOKEN or not all("!" <= c <= "~" for c in token):
            raise ValueError(f"a token needs {SHORTEST_TOKEN} or more ASCII characters, and no spaces")
        return self


def settings_from(values: dict[str, Any]) -> Settings:
    """Raises a ValueError that names each wrong key, and quotes no value: one may be a secret."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        faults = [_fault(".".join(map(str, each["loc"])), each["type"], each["msg"]) for each in error.errors()]
        raise ValueError(f"The configuration is wrong: {'; '.join(faults)}.") from None


def _fault(key: str, kind: str, message: str) -> str:
    if kind not in ("extra_forbidden", "unexpected_keyword_argument"):
        message = message.removeprefix("Value error, ")
        return f"{key}: {message}" if key else message
    sections = {
        "": Settings,
        "cycle.": CycleSettings,
        "mqtt.": Mqtt,
        "lines.": LineSettings,
        "dividers.": DividerSettings,
    }
    known = [prefix + name for prefix, section in sections.items() for name in section.__annotations__]
    near = get_close_matches(key.lower(), known, 1)
    return f"unknown key {key} (is it {near[0]}?)" if near else f"unknown key {key}"
