"""The exports, as LibreOffice Calc opens them."""

import shutil
import subprocess

import openpyxl
import pytest
from support.daemon import TEA

TABLES = ("runs", "features", "fingerprints", "predictions")
FORMULAS = ("=1+1", "+1+1", "-1+1", "@SUM(1,1)", "one;=1+1", "one\t=1+1")
TEXTS = ("007", "1-2", "3E5", "TRUE", "Ölmühle 普洱", 'a "quoted", note', "two\nlines")
# What its import dialog starts with: comma, semicolon and tab all separate; the quote is "; UTF-8.
CSV_DIALOG = "--infilter=CSV:44/59/9,34,76"


@pytest.fixture
def opened(need, tmp_path):
    """Opens files in Calc and saves what it made of them. Gives each as rows of {column: cell}."""
    need(shutil.which("soffice"), "LibreOffice is not on PATH")

    def rows(path):
        header, *lines = openpyxl.load_workbook(path).active.iter_rows()
        return [{name.value: cell for name, cell in zip(header, line, strict=True)} for line in lines]

    def through_calc(files, *options):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", *options, "--convert-to", "xlsx", "--outdir", "saved", *files]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return {path.stem: rows(path) for path in (tmp_path / "saved").iterdir()}

    return through_calc


@pytest.fixture
def exports(trained):
    trained.measure(TEA)
    for run_id, note in enumerate((*FORMULAS, *TEXTS), 1):
        trained.http.patch(f"/runs/{run_id}", json={"note": note}).raise_for_status()
    return lambda kind: {f"{table}.{kind}": trained.http.get(f"/exports/{table}.{kind}").content for table in TABLES}


def formulas(rows):
    """Calc saves a plain true or false as a formula too."""
    found = [cell.value for row in rows for cell in row.values() if cell.data_type == "f"]
    return [formula for formula in found if formula not in ("=TRUE()", "=FALSE()")]


def assert_numbers_are_numbers(sheets, served):
    run, result = served.get("/runs/19"), served.get("/predict")
    assert [len(sheets[table]) for table in TABLES] == [19, 19, 19, 1]
    assert [sheets["features"][-1][name].value for name in run["sensors"]] == pytest.approx(run["features"], rel=1e-12)
    (row,) = sheets["predictions"]
    assert (row["label"].value, row["confidence"].value) == (result["label"], pytest.approx(result["confidence"]))


def test_a_workbook_keeps_every_text_as_it_was_typed(trained, exports, opened):
    sheets = opened(exports("xlsx"))
    notes = [*FORMULAS, *TEXTS]
    assert [row["note"].value for row in sheets["runs"][: len(notes)]] == notes
    assert formulas(sheets["runs"]) == []
    assert_numbers_are_numbers(sheets, trained)


def test_a_csv_file_runs_no_formula_and_keeps_its_columns(trained, exports, opened):
    sheets = opened(exports("csv") | {"unguarded.csv": b"note\r\n=1+1\r\n"}, CSV_DIALOG)
    assert formulas(sheets["unguarded"]) == ["=1+1"]
    assert formulas(sheets["runs"]) == []
    notes = [row["note"].value for row in sheets["runs"]]
    assert [note.replace("'", "") for note in notes[: len(FORMULAS)]] == list(FORMULAS)
    assert notes[len(FORMULAS) :][4:7] == list(TEXTS[4:])
    assert {row["assay"].value for row in sheets["runs"]} == {"default"}
    assert_numbers_are_numbers(sheets, trained)
