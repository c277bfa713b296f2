"""Remembers that the sensors were exposed and not yet cleaned, which a board forgets when it loses power."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from firmware_protocol import MAX_PHASE_S, Durations

log = logging.getLogger(__name__)


class CleaningDue:
    """`seconds` of cleaning are still needed. The file exists from an exposure until the end of its cleaning."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self.seconds = 0.0
        if file and os.path.lexists(file):
            # A power cut may leave the file empty.
            self.seconds = Durations().clean
            with suppress(OSError, ValueError):
                self.seconds = min(max(int(file.read_text()), 0) / 1000, MAX_PHASE_S)

    def update(self, seconds: float) -> None:
        """Only the start and the end are written, so a daemon that was killed cleans for the whole time."""
        was_due, self.seconds = self.seconds > 0, seconds
        if self._file is None or was_due == (seconds > 0):
            return
        try:
            if was_due:
                self._file.unlink(missing_ok=True)
            else:
                with self._file.open("w") as note:
                    print(round(1000 * seconds), file=note, flush=True)
                    os.fsync(note.fileno())
        except OSError as error:
            log.warning("Could not note in %s whether the sensors need cleaning: %s", self._file, error)
