import io

from support.daemon import TEA


def test_a_worklist_is_typed_measured_and_reported(trained, command, monkeypatch, tmp_path):
    trained.simulator.source.present([TEA, "beer", "wine"], 0.25)
    made = command("worklist", "new", "check", "S-1", "S-2", "S-3", "--lot", "L7", "--expected", "beer")
    assert "Row 1 of 4: Put in pu'erh tea" in made
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\nq\n"))
    assert "2 of 4 done" in command("worklist", "run")
    assert "Put in sample S-2 of lot L7" in command("status")
    for _ in range(2):
        assert "run 66: FAIL: wine" in command("worklist", "run", "--row", 3)
    assert "finished" in command("worklist", "skip", "--row", 4, "--reason", "vial broke")
    assert "vial broke" in command("worklist", "--id", 1)
    assert "No worklist is open" in command("worklist", "run", code=1)
    for flags in (["--lot", "L7"], ["--sample-id", "S-1"], ["--model"]):
        command("report", tmp_path / "report.html", *flags)
        assert "Approved by" in (tmp_path / "report.html").read_text()
    assert "no run of lot 'L9'" in command("report", tmp_path / "none.html", "--lot", "L9", code=1)
    assert not (tmp_path / "none.html").exists()


def test_a_failed_check_is_an_exit_status_and_a_series_puts_it_right(trained, command, monkeypatch):
    trained.simulator.source.present(TEA, 0.25)
    assert "PASS" in command("check")
    trained.simulator.source.age(1)
    assert command("check", "--json", code=1)["verdict"] == "fail"
    assert "FAIL" in command("check", "--list")
    command("worklist", "new", "--references", 3)
    monkeypatch.setattr("sys.stdin", io.StringIO("\n" * 3))
    assert "Model 2 is in force" in command("worklist", "run")
    assert "PASS" in command("check")


def test_lists_are_made_with_no_daemon_and_one_of_several_must_be_named(command, tmp_path):
    (tmp_path / "Monday.csv").write_bytes("Sample;Lot\nMüller 1;7\n".encode("cp1252"))
    assert "Put in sample Müller 1" in command(
        "worklist", "new", "--file", tmp_path / "Monday.csv", "--encoding", "cp1252"
    )
    assert command("worklist", "new", "--classes", "beer,wine", "--repeats", 3, "--json")["rows"] == 6
    assert "--id" in command("worklist", "cancel", code=1)
    assert "cancelled" in command("worklist", "cancel", "--id", 2)
    assert "Monday" in command("worklist", "list")
    assert "Give one of" in command("worklist", "new", code=1)
