import json

import pytest

from enose_daemon.cli import main


@pytest.fixture
def command(capsys, tmp_path):
    """Runs a command on this test's data folder, and returns what it printed."""

    def run(*arguments, code=0):
        assert main([*map(str, arguments), "--data", str(tmp_path / "data")]) == code, capsys.readouterr()
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.err if code else printed.out

    return run
