"""How much one import may hold, and the error for a file that cannot be read."""

MIB = 1024 * 1024

# A 16-minute run of 32 sensors at 100 Hz is about 18 MiB of text.
MAX_FILE_BYTES = 64 * MIB
# Everything read is held at once, so that an import is all or nothing: this is what a Pi with 2 GiB can take.
MAX_TOTAL_BYTES = 512 * MIB
MAX_FILES = 50_000
MAX_RUNS = 200_000
MAX_LINES = 2_000_000
MAX_COLUMNS = 20_000
# Cells of one table, or features of one sparse file: 256 MiB as numbers.
MAX_CELLS = 32_000_000
# Readings pack 3 to 30 times. Archives that unpack to under MAX_FILE_BYTES may pack as they like.
MAX_EXPANSION = 200


class FileError(ValueError):
    """A file cannot be read. The message names the file, the line, the value and what to do."""


class NoReadings(FileError):
    """The file may be no more than a note."""

    def __init__(self, name: str, cause: str = "no rows of numbers. Give CSV, TSV, text, xlsx or LIBSVM") -> None:
        super().__init__(f"{name} holds {cause}.")


class NoSensors(FileError):
    """The file may be a table about the runs, such as their concentrations."""


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise FileError(f"{name}: {size / MIB:,.1f} MiB is past the limit of {limit // MIB} MiB. Import it in parts.")


def check_runs(name: str, count: int) -> None:
    if count > MAX_RUNS:
        raise FileError(f"{name} holds over {MAX_RUNS:,} runs. Check --layout, or import it in parts.")


def shown(value: object) -> str:
    """A value as a message quotes it: short, with control characters spelled out."""
    text = str(value).strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
