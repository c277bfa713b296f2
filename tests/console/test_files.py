import pytest
from playwright.sync_api import expect
from support.daemon import in_process

from enose_daemon.files import MAX_FILE_BYTES


@pytest.fixture
def served(tmp_path, daemons):
    return daemons.enter_context(in_process(tmp_path / "data"))


def save_recording(path, level):
    phases = ["baseline"] * 30 + ["test"] * 30
    rows = (f"{i},{phase},{500 + i % 3 + level * (i >= 30)},{700 + i % 2}\n" for i, phase in enumerate(phases))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("time,phase,MQ3,MQ135\n" + "".join(rows))
    return path


def labels(served):
    return sorted(run["label"] for run in served.get("/runs")["items"])


def test_a_folder_gives_its_labels_and_importing_it_twice_adds_nothing(served, open_tab, tmp_path):
    for level, name in enumerate(["茶/1.csv", "茶/2.csv", "café/1.csv"], 1):
        save_recording(tmp_path / "drinks" / name, 100 * level)
    tab = open_tab(served, "files")
    tab.upload("Choose a folder", tmp_path / "drinks")
    tab.sees("drinks/茶/1.csv")
    tab.sees("Test 30–59 s")
    tab.press("Import 3 runs")
    tab.sees("Imported 3 runs")
    tab.upload("Choose a folder", tmp_path / "drinks")
    tab.sees("0 runs will be added. Stored already, and not added again: 3")
    assert labels(served) == ["café", "茶", "茶"]


def test_one_bad_file_among_several_stores_nothing(served, open_tab, tmp_path):
    (bad := tmp_path / "bad.csv").write_bytes(b"time,MQ3\n0,1\n1,\xff\xfe\n2,3\n")
    tab = open_tab(served, "files")
    tab.upload("Choose files", [save_recording(tmp_path / "good.csv", 100), bad])
    tab.sees("bad.csv", "main .banner.bad")
    expect(tab.page.get_by_role("button", name="Import")).to_have_count(0)
    assert labels(served) == []
    assert tab.trouble, "the browser logs a refusal, and the tab must notice"
    tab.excuse("status of 422")
    tab.field("--bad-files").select_option("skip")
    tab.press("Preview again")
    tab.sees("Skipped: 1")
    tab.press("Import 1 run")
    tab.sees("Imported 1 run")


def test_changing_an_option_needs_a_new_preview_and_is_what_gets_stored(served, open_tab, tmp_path):
    tab = open_tab(served, "files")
    tab.upload("Choose files", save_recording(tmp_path / "1.csv", 100))
    tab.sees("no label")
    tab.page.get_by_text("Reading options").click()
    tab.field("--label").fill("tea & milk")
    tab.field("Store as").select_option("reference")
    expect(tab.button("Import 1 run")).to_have_count(0)
    tab.press("Preview again")
    tab.press("Import 1 run")
    tab.sees("Imported 1 run")
    assert [(run["label"], run["purpose"]) for run in served.get("/runs")["items"]] == [("tea & milk", "reference")]
    expect(tab.field("--label")).to_be_empty()


def test_a_file_past_the_limit_is_refused_before_it_is_sent(served, open_tab, tmp_path):
    with (huge := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 2**20)
    tab = open_tab(served, "files")
    tab.upload("Choose files", huge)
    tab.sees("past the limit")
    assert tab.requests and not any("/imports" in url for url in tab.requests)


def test_the_preview_reaches_every_file(served, open_tab, tmp_path):
    for level in range(1005):
        save_recording(tmp_path / "runs" / f"{level}.csv", 100 + level)
    tab = open_tab(served, "files")
    tab.upload("Choose a folder", tmp_path / "runs")
    tab.sees("runs/999.csv")
    tab.press("Next")
    tab.sees("runs/1004.csv")


def test_a_redo_says_first_what_it_will_exclude(served, open_tab, tmp_path):
    path = save_recording(tmp_path / "1.csv", 100)
    served.client.upload("/imports", path, name=path.name, columns="MQ3")
    tab = open_tab(served, "files")
    tab.upload("Choose files", path)
    tab.sees("1.csv was imported before with other options")
    tab.page.get_by_text("Reading options").click()
    tab.page.get_by_label("Redo an earlier import").check()
    tab.press("Preview again")
    tab.sees("1 earlier run will be excluded")
    tab.press("Import 1 run")
    tab.sees("Excluded: 1 earlier run")


def test_a_lab_with_several_assays_chooses_one(served, open_tab, tmp_path):
    served.client.create_assay("tea")
    tab = open_tab(served, "files")
    tab.page.get_by_role("main").get_by_label("Assay").select_option("tea")
    tab.upload("Choose files", save_recording(tmp_path / "1.csv", 100))
    tab.press("Import 1 run")
    tab.sees("Imported 1 run")
    assert served.client.run(1)["assay"] == "tea"


def test_every_export_downloads(served, open_tab, tmp_path):
    served.http.post("/imports", content=save_recording(tmp_path / "1.csv", 100).read_bytes()).raise_for_status()
    tab = open_tab(served, "files")
    starts = {
        **dict.fromkeys(("Runs", "Features", "Fingerprints", "Answers"), b"PK"),
        "Runs as CSV": b"id,purpose",
        "Features as CSV": b"MQ135",
        "Answers as CSV": b"run_id",
        "Recordings": b"PK",
        "Backup": b"SQLite",
    }
    for name, start in starts.items():
        with tab.page.expect_download() as download:
            tab.page.get_by_role("link", name=name, exact=True).click()
        assert start in download.value.path().read_bytes()[:200]


def test_four_drinks_are_imported_as_a_folder_and_trained_on(served, open_tab, real_data):
    tab = open_tab(served, "files")
    tab.upload("Choose a folder", real_data / "four-drinks")
    tab.page.get_by_role("button", name="Import").click()
    tab.page.get_by_role("main").get_by_role("link", name="Train").click()
    tab.press("Train the model")
    tab.sees("Accuracy of model 1")
    assert sum(each["runs"] for each in served.get("/training")["classes"]) == 37
    expect(tab.page.locator(".confusion tbody th")).to_have_text(sorted(["咖啡", "啤酒", "白酒", "茶"]))


def test_no_file_can_be_chosen_while_the_last_is_on_its_way(served, open_tab, tmp_path):
    tab, pickers = open_tab(served, "files"), []
    tab.page.route(lambda url: "/imports" in url, lambda request: None)
    tab.page.on("filechooser", lambda picker: pickers.append(picker))
    tab.upload("Choose files", save_recording(tmp_path / "tea.csv", 100))
    button = tab.field("Choose files").locator("..")
    expect(button).to_have_attribute("aria-busy", "true")
    button.click()
    tab.page.wait_for_timeout(300)
    assert pickers == []
    tab.page.unroute_all()
    expect(button).not_to_have_attribute("aria-busy", "true")
    with tab.page.expect_file_chooser():
        button.click()
