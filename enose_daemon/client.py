"""A client for the daemon's HTTP interface. It needs the standard library alone."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any, Literal, TypedDict, cast
from urllib.parse import quote, urlencode, urlsplit

from enose_daemon import config

Json = dict[str, Any]
Purpose = Literal["sample", "training", "reference", "check", "blank"]
Verdict = Literal["pass", "fail"]
DEFAULT_URL = config.url_of(config.HOST, config.HTTP_PORT)


class Candidate(TypedDict):
    label: str
    probability: float


class Answer(TypedDict):
    """What does not apply to the assay's kind is None."""

    assay: str
    sample_id: str | None
    lot: str | None
    expected: str | None
    status: Literal["ok", "uncertain", "unknown"]
    reason: str
    verdict: Verdict | None
    label: str | None
    confidence: float | None
    distance: float | None
    limit: float | None
    deviating_sensors: list[str]
    amount: float | None
    low: float | None
    high: float | None
    unit: str | None
    id: int | None
    run_id: int | None
    next_step: Json | None
    stated_amount: float | None
    candidates: list[Candidate]
    provisional: bool
    confirmed_label: str | None
    missing_sensors: list[str]
    model_id: int
    model_revision: int
    measured_at: str | None
    calibrated_at: str | None
    calibration_age_s: float | None
    calibration_due: bool
    issued_at: str
    rescored: bool
    operator: str


class Quality(TypedDict):
    flag: str
    sensor: str | None


class Run(TypedDict):
    id: int
    version: int
    assay: str
    purpose: Purpose
    state: Literal["running", "done", "failed", "cancelled"]
    failure: str | None
    label: str | None
    group: str | None
    note: str
    sample_id: str | None
    lot: str | None
    expected: str | None
    amount: float | None
    excluded: bool
    operator: str
    measured_at: str | None
    source: str | None
    array_id: int
    sensors: list[str]
    features: list[float | None] | None
    fingerprint: Json | None
    conditions: list[Json]
    flags: list[Quality]
    exposure_s: float | None
    has_curves: bool
    predicted_label: str | None
    predicted_status: str | None
    verdict: Verdict | None
    predicted_amount: float | None
    phase: Literal["baseline", "test", "clean"] | None
    seconds_left: float | None
    provisional: Answer | None


class Refused(ValueError):
    """The daemon said no. The message says what to do, and `code` is a fixed word to test."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status, self.code = status, code


class Client:
    """Each call raises Refused if the daemon refuses it, and ConnectionError if it cannot be reached."""

    def __init__(self, url: str = DEFAULT_URL, token: str | None = None, timeout: float = 600) -> None:
        self.url, self._address, self._timeout = url, urlsplit(url), timeout
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise ValueError(f"{url!r} is no address of a daemon. Write it like {DEFAULT_URL}")
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("A token has printable ASCII characters only.")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def health(self) -> Json:
        return self.call("GET", "/health")

    def status(self, assay: str | None = None) -> Json:
        return self.call("GET", "/status", assay=assay)

    def create_assay(self, name: str, kind: str = "identity", **more: object) -> Json:
        """`more` may be reference, unit, false_alarm_rate, cycle and operator."""
        return self.call("POST", "/assays", _given(name=name, kind=kind, **more))

    def assay(self, name: str) -> Json:
        return self.call("GET", f"/assays/{quote(name, safe='')}")

    def assays(self, retired: bool = False) -> list[Json]:
        return list(self.call("GET", "/assays", retired=retired)["items"])

    def retire_assay(self, name: str, operator: str = "") -> Json:
        return self.call("DELETE", f"/assays/{quote(name, safe='')}", operator=operator)

    def start(self, purpose: Purpose = "sample", label: str | None = None, **more: str | float | None) -> Run:
        """`more` may be assay, sample_id, lot, expected, amount, group, note and operator."""
        return cast(Run, self.call("POST", "/runs", _given(purpose=purpose, label=label, **more)))

    def run(self, run_id: int, wait: float = 0) -> Run:
        return cast(Run, self.call("GET", f"/runs/{run_id}", wait=wait))

    def measure(self, purpose: Purpose = "sample", label: str | None = None, **more: str | float | None) -> Run:
        """Wait until the instrument is free, start a run, and wait until it is done, failed or cancelled."""
        self.wait_until_free()
        return self.wait_for(self.start(purpose, label, **more))

    def wait_for(self, run: Run) -> Run:
        """The run once it is done, failed or cancelled."""
        while run["state"] == "running":
            run = self.run(run["id"], wait=self._timeout / 10)
        return run

    def wait_until_free(self) -> None:
        for _, status in self.events("status"):
            if not status["busy"]:
                return

    def cancel(self, run_id: int) -> Run:
        return cast(Run, self.call("POST", f"/runs/{run_id}/cancel"))

    def correct(self, run_id: int, **changes: str | float | None) -> Run:
        """`changes` may be label, excluded, what `start` takes but the assay, and `version` to refuse a stale edit."""
        return cast(Run, self.call("PATCH", f"/runs/{run_id}", changes))

    def runs(self, limit: int = 1000, **filters: str | None) -> Iterator[Run]:
        """All that match the filters of GET /runs, newest first, fetched `limit` at a time."""
        before = None
        while True:
            page = self.call("GET", "/runs", limit=limit, before=before, **filters)
            yield from page["items"]
            if (before := page["next"]) is None:
                return

    def train(self, reference: str | None = None, **more: object) -> Json:
        return self.call("POST", "/train", _given(reference=reference, **more))

    def calibrate(self, collect: int | None = None, force: bool = False, **more: object) -> Json:
        return self.call("POST", "/calibrate", _given(collect=collect, force=force, **more))

    def predict(self, run_id: int | None = None, assay: str | None = None) -> Answer:
        return cast(Answer, self.call("GET", "/predict", run=run_id, assay=assay))

    def results(self, since: int = 0, **filters: str | None) -> Iterator[Answer]:
        """All after the id `since` that match assay, sample_id, lot, date, start and end, oldest first."""
        return cast(Iterator[Answer], self._pages("/results", since=since, limit=1000, **filters))

    def samples(self, **filters: str | None) -> list[Json]:
        """One result for each sample that matches sample_id, lot and assay, with its replicates combined."""
        return list(self.call("GET", "/samples", **filters)["items"])

    def rescore(self, run_id: int, operator: str = "") -> Answer:
        """The answer of the model now in force, added to the run's record. `predict` still gives the issued one."""
        return cast(Answer, self.call("POST", f"/runs/{run_id}/rescore", {"operator": operator}))

    def predict_features(self, features: Sequence[float | None], assay: str | None = None) -> Answer:
        plain = [None if value is None else float(value) for value in features]
        return cast(Answer, self.call("POST", "/predict", _given(features=plain, assay=assay)))

    def check(self, **more: str | float | None) -> Json:
        """Measure the reference as `measure` does, and return the check. `more` may be assay, amount and operator."""
        return self.call("GET", f"/checks/{self.measure('check', None, **more)['id']}")

    def create_worklist(self, rows: Sequence[Mapping[str, object]] | None = None, **more: object) -> Json:
        """`more` may be name, assay, lot and operator, and `training` or `references` in place of the rows."""
        return self.call("POST", "/worklists", _given(rows=rows, **more))

    def import_worklist(self, file: Path, **more: object) -> Json:
        """From a CSV file or a workbook. `more` may be name, assay, lot, operator, sheet, encoding and decimal."""
        return self.upload("/worklists/import", file, file=file.name, **more)

    def worklist(self, worklist_id: int) -> Json:
        return self.call("GET", f"/worklists/{worklist_id}")

    def worklist_rows(self, worklist_id: int, since: int = 0, limit: int = 1000) -> Iterator[Json]:
        """All after the row with the number `since`, fetched `limit` at a time."""
        return self._pages(f"/worklists/{worklist_id}/rows", since=since, limit=limit)

    def start_row(self, worklist_id: int, number: int, operator: str = "") -> Run:
        """It is safe to repeat: a row that is running or done gives its run, and starts none."""
        return cast(Run, self.call("POST", f"/worklists/{worklist_id}/rows/{number}/start", {"operator": operator}))

    def skip_row(self, worklist_id: int, number: int, reason: str = "", operator: str = "") -> Json:
        why = {"reason": reason, "operator": operator}
        return self.call("POST", f"/worklists/{worklist_id}/rows/{number}/skip", why)

    def cancel_worklist(self, worklist_id: int, reason: str = "", operator: str = "") -> Json:
        return self.call("POST", f"/worklists/{worklist_id}/cancel", {"reason": reason, "operator": operator})

    def report(self, file: Path, model_id: int | None = None, **filters: str | None) -> None:
        """Save the validation of a model, or the report of the samples that match sample_id, lot and assay."""
        if model_id is not None:
            self.download(f"/reports/models/{model_id}", file)
        else:
            self.download("/reports/lot" if filters.get("sample_id") is None else "/reports/sample", file, **filters)

    def events(self, *topics: str) -> Iterator[tuple[str, Json]]:
        """Each event's topic and data, for as long as the daemon runs."""
        with self._open("GET", "/events", topic=topics) as stream:
            for line in stream:
                field, _, value = line.decode().partition(": ")
                if field == "event":
                    topic = value.strip()
                elif field == "data":
                    yield topic, json.loads(value)
        raise ConnectionError(f"The daemon at {self.url} ended the event stream.")

    def upload(self, path: str, file: Path, /, **query: object) -> Json:
        with file.open("rb") as body, self._open("POST", path, body, **query) as response:
            return cast(Json, json.load(response))

    def upload_form(self, path: str, files: Iterable[tuple[str, str, Iterable[bytes]]], **query: object) -> Json:
        """Several files as a multipart form. Each is its field, its name, and its content in pieces."""
        boundary = os.urandom(16).hex()

        def body() -> Iterator[bytes]:
            for field, name, content in files:
                name = name.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("\r"): "%0D", ord("\n"): "%0A"})
                head = f'--{boundary}\r\nContent-Disposition: form-data; name="{field}"; filename="{name}"\r\n\r\n'
                yield head.encode(errors="replace")
                yield from content
                yield b"\r\n"
            yield f"--{boundary}--\r\n".encode()

        with self._open("POST", path, body(), f"multipart/form-data; boundary={boundary}", **query) as response:
            return cast(Json, json.load(response))

    def download(self, path: str, file: Path, /, **query: object) -> None:
        """`file` is whole, or as it was."""
        partial = file.with_name(f".{file.name}.{os.getpid()}.part")
        try:
            with partial.open("wb") as into:
                with self._open("GET", path, **query) as response:
                    shutil.copyfileobj(response, into)
                    if response.length:
                        raise HTTPException("the download was broken off")
                into.flush()
                os.fsync(into.fileno())
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)

    def call(self, method: str, path: str, body: Json | None = None, /, **query: object) -> Json:
        """Any route."""
        with self._open(method, path, None if body is None else json.dumps(body).encode(), **query) as response:
            return cast(Json, json.loads(response.read() or "{}"))

    def _pages(self, path: str, /, since: int | None, **query: object) -> Iterator[Json]:
        while since is not None:
            page = self.call("GET", path, since=since, **query)
            yield from page["items"]
            since = page["next"]

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        media_type: str = "",
        /,
        **query: object,
    ) -> Iterator[HTTPResponse]:
        kind = HTTPSConnection if self._address.scheme == "https" else HTTPConnection
        target = f"{self._address.path.rstrip('/')}{path}?{urlencode(_given(**query), doseq=True)}".rstrip("?")
        with closing(kind(self._address.netloc, timeout=self._timeout, blocksize=2**18)) as connection:
            try:
                connection.request(
                    method, target, body, self._headers | ({"Content-Type": media_type} if media_type else {})
                )
                response = connection.getresponse()
            except (OSError, HTTPException) as error:
                raise ConnectionError(f"No daemon answers at {self.url} ({error}). Is `enose serve` running?") from None
            with response:
                if response.status >= 300:
                    raise self._refusal(response)
                try:
                    yield response
                except HTTPException as error:
                    raise ConnectionError(f"The daemon at {self.url} stopped answering ({error}).") from None

    def _refusal(self, response: HTTPResponse) -> Refused:
        if response.headers.get_content_type() != "application/problem+json":
            return Refused(response.status, "not-enose", f"{self.url} answered {response.status} {response.reason}.")
        problem = json.load(response)
        return Refused(response.status, problem.get("code", ""), problem.get("detail", ""))


def _given(**values: object) -> Json:
    return {name: value for name, value in values.items() if value is not None}
