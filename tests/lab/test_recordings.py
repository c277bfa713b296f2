"""The main job on real recordings, through the pty and HTTP alone."""

import csv
import statistics
import subprocess
from contextlib import contextmanager

import pytest
from support.daemon import ENOSE, TEA, as_process


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@contextmanager
def replaying(source, runs, folder):
    """`enose simulate` on a recording folder that holds these of the source's runs, in this order."""
    (copy := folder / "replay").mkdir()
    (copy / "sensors.csv").write_bytes((source / "sensors.csv").read_bytes())
    with (copy / "runs.csv").open("w", encoding="utf-8", newline="") as index:
        csv.writer(index).writerows([("file", "label", "group"), *((f"{i}.csv", "", "") for i in range(len(runs)))])
    for i, run in enumerate(runs):
        (copy / f"{i}.csv").write_bytes((source / run["file"]).read_bytes())
    command = [*ENOSE, "simulate", "--link", folder / "board", "--replay", copy, "--speed", "max"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as simulator:
        try:
            yield folder / "board"
        finally:
            simulator.terminate()


def by_definition(folder, run):
    """(Rs−R0)/R0 from the file, with none of the project's code. None where a divider reads zero."""
    frames, features = rows_of(folder / run["file"]), []
    for sensor in rows_of(folder / "sensors.csv"):
        levels = []
        for phase in ("baseline", "test"):
            points = [(float(row["t_s"]), float(row[sensor["name"]])) for row in frames if row["phase"] == phase]
            start, end = points[0][0], points[-1][0]
            values = [value for second, value in points if end - second < min(30, (end - start) / 3) - 1e-6]
            if sensor["kind"] == "resistive" and sensor["unit"] == "count":
                values = [(float(sensor["full_scale"]) - value) / value if value else float("inf") for value in values]
            levels.append(statistics.median(values))
        r0, rs = levels
        scale = float(sensor["full_scale"]) if sensor["kind"] == "signal" else r0
        features.append(None if float("inf") in levels else (rs - r0) / scale)
    return features


def measure(served, folder, run, purpose):
    labelled = {} if purpose == "sample" else {"label": run["label"], "group": run["group"]}
    measured = served.client.measure(purpose, **labelled)
    assert measured["state"] == "done"
    assert measured["features"] == pytest.approx(by_definition(folder, run), abs=1e-6)
    return measured


def accuracy(name, answers, runs):
    share = statistics.mean(answer["label"] == run["label"] for answer, run in zip(answers, runs, strict=True))
    sure = [
        answer["label"] == run["label"] for answer, run in zip(answers, runs, strict=True) if answer["status"] == "ok"
    ]
    print(f"\n{name}: {share:.1%} of {len(runs)} right; {sum(sure)} of the {len(sure)} with status ok")
    return share


def test_wine_from_bottles_that_it_was_not_trained_on(real_data, tmp_path):
    folder = real_data / "wine"
    runs = rows_of(folder / "runs.csv")
    held = sorted({run["group"] for run in runs})[1::3]
    training, samples = ([run for run in runs if (run["group"] in held) == kept] for kept in (False, True))
    with replaying(folder, training + samples, tmp_path) as board, as_process(tmp_path / "data", board) as served:
        served.ready()
        for run in training:
            measure(served, folder, run, "training")
        served.client.train("average")
        answers = []
        for run in samples:
            run_id = measure(served, folder, run, "sample")["id"]
            answers.append(served.get("/predict"))
            assert answers[-1]["run_id"] == run_id
    assert accuracy("wine", answers, samples) >= 0.75


def test_august_beverages_from_july_training_and_four_cups_of_tea(real_data, tmp_path):
    folder = real_data / "beverages"
    runs = rows_of(folder / "runs.csv")
    july, august = ([run for run in runs if run["group"] == day] for day in ("2016-07-28", "2016-08-06"))
    references = [run for run in august if run["label"] == TEA][:8:2]
    samples = [run for run in august if run not in references]
    with replaying(folder, july + references + samples, tmp_path) as board:
        with as_process(tmp_path / "data", board) as served:
            served.ready()
            for run in july:
                assert {"flag": "silent", "sensor": "s29"} in measure(served, folder, run, "training")["flags"]
            served.client.train(TEA)
            for run in references:
                measure(served, folder, run, "reference")
            model_id = served.http.post("/calibrate").raise_for_status().json()["model_id"]
            answers = []
            for run in samples:
                features = measure(served, folder, run, "sample")["features"]
                answers.append(served.get("/predict"))
            fresh = served.client.predict_features(features)
            # The dead channel does no harm: the answer is the same without it.
            assert served.client.predict_features([*features[:28], None, *features[29:]])["label"] == fresh["label"]
        with as_process(tmp_path / "data", board) as served:
            again = [served.get("/predict", run=answer["run_id"]) for answer in answers]
            assert served.client.predict_features(features)["candidates"] == fresh["candidates"]
    assert {answer["model_id"] for answer in answers} == {model_id}
    for key in ("label", "confidence", "status", "model_id", "model_revision"):
        assert [answer[key] for answer in again] == [answer[key] for answer in answers]
    assert accuracy("beverages", answers, samples) >= 0.65


def test_high_wines_pass_from_a_bottle_that_is_no_part_of_the_standard_and_the_others_fail(real_data, tmp_path):
    folder = real_data / "wine"
    runs = rows_of(folder / "runs.csv")
    high = [run for run in runs if run["label"] == "high"]
    with replaying(folder, high + runs, tmp_path) as board, as_process(tmp_path / "data", board) as served:
        client = served.ready().client
        client.create_assay("high", "conformity")
        taught = [client.measure("training", assay="high", group=run["group"]) for run in high]
        samples = [(client.measure(assay="high")["id"], run) for run in runs]
        good, others = [], []
        for bottle in sorted({run["group"] for run in high}):
            # Restored first, so that the standard never has too few runs.
            for run in sorted(taught, key=lambda run: run["group"] == bottle):
                client.correct(run["id"], excluded=run["group"] == bottle)
            client.train(assay="high")
            good += [client.rescore(run_id)["verdict"] for run_id, run in samples if run["group"] == bottle]
            others += [client.rescore(run_id)["verdict"] for run_id, run in samples if run["label"] != "high"]
    print(f"\nhigh wines: {good.count('pass')} of {len(good)} pass; others: {others.count('pass')} of {len(others)}")
    assert len(good) == len(high)
    assert good.count("pass") >= 0.9 * len(good)
    assert others.count("pass") <= 0.02 * len(others)
