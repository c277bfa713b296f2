import io

import openpyxl
import pytest

from enose_daemon.files import FileError, read_rows


def as_workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.csv", 'Monday\n\nsample_id,amount,lot\n007,1.5,"a, b"\n\n绿茶,2\n'.encode()),
        (
            "list.csv",
            "\ufeffMonday;;\r\n;;\r\nSample ID;Amount;LOT\r\n007;1,5;a, b\r\n;;\r\n绿茶;2;\r\nTotal;3,5;\r\n".encode(),
        ),
        ("list.txt", "Monday\r\rSampleID\tamount\tlot\r007\t1.5\ta, b\r\r绿茶\t2\r".encode()),
        (
            "list.xlsx",
            as_workbook([["Monday"], [], ["Sample id", "amount", "lot"], ["007", 1.5, "a, b"], [], ["绿茶", 2]]),
        ),
    ],
    ids=["commas", "semicolons", "tabs", "workbook"],
)
def test_a_list_reads_alike_however_it_was_saved(name, content):
    rows = read_rows(name, content, ["sample_id"])
    found = [(row.line, row.text("sample_id"), row.number("amount"), row.text("lot")) for row in rows]
    assert found == [(4, "007", 1.5, "a, b"), (6, "绿茶", 2, "")]
    assert list(rows[1].cells) == ["sample_id", "amount", "lot"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,lot\na,b\n", "needs a header with the column 'sample_id'"),
        (b"sample_id,Sample ID\na,b\n", "twice"),
        (b"sample_id,lot\na,b,c\n", "line 2 has more cells"),
        (b"sample_id,amount\na,much\n", "line 2: amount is 'much'"),
        (b"sample_id,amount\na,inf\n", "line 2: amount is 'inf'"),
    ],
)
def test_a_faulty_list_is_refused_with_its_line(content, message):
    with pytest.raises(FileError, match=message):
        [row.number("amount") for row in read_rows("list.csv", content, ["sample_id"])]
