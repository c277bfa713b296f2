"""Whatever a lab does, in any order: issued results never change, a restart changes no answer, and no model that
holds an excluded or relabelled run gives `ok`.

For a longer search than CI's:
ENOSE_HISTORIES=30 ENOSE_STEPS=60 ENOSE_SEED=1 pytest tests/lab/test_any_history.py -s --timeout 0
"""

import logging
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from random import Random
from zipfile import ZipFile

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from support import provenance
from support.daemon import TEA, bench, in_process
from support.rig import wait_until

from enose_daemon import files
from enose_daemon.lab.models import rebuilding, registry
from enose_daemon.simulator import STRENGTHS, Simulator, Synthetic
from firmware_protocol import Durations

HISTORIES = int(os.environ.get("ENOSE_HISTORIES", 6))
STEPS = int(os.environ.get("ENOSE_STEPS", 30))
SEED = int(os.environ.get("ENOSE_SEED", 0))
CYCLE = {"baseline_s": 60, "test_s": 120, "clean_s": 240}
CLASSES = (TEA, "beer", "wine")
# Each assay's kind, and the smell of its reference runs.
ASSAYS = {"default": ("identity", TEA), "standard": ("conformity", "wine"), "strength": ("quantity", "beer")}

assays = st.sampled_from(["default", *ASSAYS])
smells = st.sampled_from([*CLASSES, "liquor"])
picks = st.integers(0, 1000)


def board(other=False):
    return Synthetic(seed=5, sensors=7, rate_hz=0.25) if other else Synthetic(sensors=8, rate_hz=0.25)


def call(served, method, path, body=None, **request):
    """The answer, or None for a refusal."""
    response = served.http.request(method, path, json=body, **request)
    assert response.status_code < 500, response.text
    return response.json() if response.is_success else None


def measure(served, smell, assay="default", purpose="sample", strength=0.25):
    body = {"assay": assay, "purpose": purpose}
    if purpose == "training" and assay == "default":
        body["label"] = smell
    if purpose != "sample" and assay == "strength":
        body["amount"] = 100 * strength
    served.simulator.source.present(smell, strength)
    if run := call(served, "POST", "/runs", body):
        run = served.client.run(run["id"], wait=60)
        served.client.wait_until_free()
    return run


def all_runs(served):
    return {run["id"]: run for run in served.client.runs()}


def as_issued(result):
    return {key: value for key, value in result.items() if key != "confirmed_label"}


@pytest.fixture(scope="module")
def trained_assays(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        provenance.trace(patch)
        with bench(tmp_path_factory.mktemp("assays"), board(), cycle=CYCLE) as served:
            served.train(CLASSES)
            served.client.create_assay("standard", "conformity")
            served.client.create_assay("strength", "quantity", unit="%")
            for strength in STRENGTHS * 3:
                measure(served, "wine", "standard", "training")
                measure(served, "beer", "strength", "training", strength)
            for assay in ("standard", "strength"):
                served.client.train(assay=assay)
    return served.data


@pytest.fixture
def behind_results(monkeypatch):
    monkeypatch.setattr(registry, "CHECKPOINT_EVERY", 3)
    monkeypatch.setattr(registry, "REBUILD_WAIT_S", 0)
    return provenance.trace(monkeypatch)


def require_no_crash(caplog):
    assert [logging.Formatter().format(record) for record in caplog.records if record.exc_info] == []


class Lab(RuleBasedStateMachine):
    def __init__(self, folder, behind_results, monkeypatch, seen):
        super().__init__()
        self.folder, self.behind_results, self.seen = folder, behind_results, seen
        self.issued, self.imports = {}, []
        # Rebuilds happen only between steps, so that each is seen pending. Slow ones wait for longer.
        self.may_rebuild, self.rebuilds_are_slow = False, False
        self.boards, self.elsewhere = [board(), board(other=True)], board()
        self.stack, self.daemon = ExitStack(), ExitStack()
        rebuild_all = rebuilding.rebuild_all
        patch = self.stack.enter_context(monkeypatch.context())
        patch.setattr(rebuilding, "rebuild_all", lambda models: self.may_rebuild and rebuild_all(models))
        self.simulator = self.stack.enter_context(Simulator(folder / "board", self.boards[0]))
        self.stack.push(self.daemon)
        self.start()

    def start(self):
        self.served = self.daemon.enter_context(in_process(self.folder / "data", self.simulator.link, cycle=CYCLE))
        self.served.simulator, self.registry = self.simulator, self.served.station.registry
        self.served.ready()

    def teardown(self):
        with self.stack:
            self.seen.update(f"{model['kind']} models" for model in self.served.get("/models", limit=1000)["items"])

    def do(self, name, method, path, body=None, **request):
        answer = call(self.served, method, path, body, **request)
        self.seen[name if answer else f"{name}, refused"] += 1
        return answer

    def a_run(self, pick, purpose=None):
        """The newest are the likeliest."""
        runs = list(self.served.client.runs(purpose=purpose)) or list(self.served.client.runs())
        return runs[pick // 2 % (len(runs) if pick % 2 else min(len(runs), 4))]

    @rule(assay=assays, smell=smells)
    def measure_a_sample(self, assay, smell):
        measure(self.served, smell if assay == "default" else ASSAYS[assay][1], assay)

    @rule(smell=smells, label=st.none() | smells)
    def measure_and_label_a_sample(self, smell, label):
        run = measure(self.served, smell)
        self.results_stand_and_ok_is_justified()
        self.do("labels", "PATCH", f"/runs/{run['id']}", {"label": label or smell})

    @rule(assay=assays, smell=smells, then_train=st.booleans())
    def measure_training_runs(self, assay, smell, then_train):
        for strength in STRENGTHS:
            own = smell if assay == "default" else ASSAYS[assay][1]
            measure(self.served, own, assay, "training", 0.25 if assay == "standard" else strength)
        if then_train:
            self.train(assay, from_scratch=False)

    @rule(assay=assays, right_bottle=st.booleans())
    def check_the_reference(self, assay, right_bottle):
        self.seen["checks"] += bool(
            measure(self.served, ASSAYS[assay][1] if right_bottle else "liquor", assay, "check")
        )

    @rule(assay=assays, from_scratch=st.booleans())
    def train(self, assay, from_scratch):
        self.do("trainings", "POST", "/train", {"assay": assay, "from_scratch": from_scratch})

    @rule(assay=assays, months=st.sampled_from([0, 0.3]), force=st.booleans())
    def calibrate(self, assay, months, force):
        self.simulator.source.age(months)
        for strength in STRENGTHS:
            measure(self.served, ASSAYS[assay][1], assay, "reference", 0.25 if assay == "standard" else strength)
        self.do("calibrations", "POST", "/calibrate", {"assay": assay, "force": force})

    @rule(pick=picks, purpose=st.sampled_from(["sample", "training", "reference"]))
    def exclude_or_restore(self, pick, purpose):
        run = self.a_run(pick, purpose)
        self.do("exclusions", "PATCH", f"/runs/{run['id']}", {"excluded": not run["excluded"]})

    @rule(pick=picks, purpose=st.sampled_from(["sample", "training", "reference"]), label=st.none() | smells)
    def relabel(self, pick, purpose, label):
        run = self.a_run(pick, purpose)
        change = {"amount": (run["amount"] or 0) + 1} if run["assay"] == "strength" else {"label": label}
        self.do("relabellings", "PATCH", f"/runs/{run['id']}", change)

    @rule(pick=picks)
    def undo_an_edit(self, pick):
        edits = [each for each in self.served.get("/edits")["items"] if each["field"] in ("label", "excluded")]
        for edit in edits[pick % 3 :][:1]:
            self.do("undoings", "PATCH", f"/runs/{edit['run_id']}", {edit["field"]: edit["before"]})

    @rule(then_train=st.booleans())
    def import_runs(self, then_train):
        runs = []
        self.elsewhere.months = self.boards[0].months
        for smell in CLASSES * 3:
            self.elsewhere.present(smell, STRENGTHS[len(runs) // 3])
            recording = self.elsewhere.record(Durations(*CYCLE.values()))
            runs.append(files.ImportedRun(f"{len(runs)}.csv", recording.sensors, recording, label=smell))
        self.imports.append(runs)
        self.upload("imports", runs)
        if then_train:
            self.train("default", from_scratch=False)

    @precondition(lambda self: self.imports)
    @rule(pick=picks, swapped=st.booleans())
    def import_again_to_replace(self, pick, swapped):
        labels = {"beer": "wine", "wine": "beer"} if swapped else {}
        runs = [replace(run, label=labels.get(run.label, run.label)) for run in self.imports[pick % len(self.imports)]]
        self.upload("replacing imports", runs, replace=True)

    def upload(self, name, runs, **query):
        with ZipFile(packed := self.folder / "runs.zip", "w") as archive:
            files.write_folder(runs, archive)
        assert self.do(name, "POST", "/imports", content=packed.read_bytes(), params={"name": packed.name, **query})

    @rule(assay=assays)
    def export_and_import_a_model(self, assay):
        exported = self.served.http.get(f"/models/{self.registry.trained(assay).model.id}/file")
        if exported.status_code != 409:
            assert self.do("model files", "POST", "/models/import", content=exported.content, params={"assay": assay})

    @rule(pick=picks)
    def go_back_to_a_model(self, pick):
        models = self.served.get("/models", limit=1000)["items"]
        self.do("activations", "POST", f"/models/{models[pick % len(models)]['model_id']}/activate", {})

    @rule(pick=picks, then_calibrate=st.booleans())
    def replace_a_sensor(self, pick, then_calibrate):
        sensors = self.simulator.source.board.sensors
        self.do("replaced sensors", "POST", "/array", {"replaced": [sensors[pick % len(sensors)].name]})
        if then_calibrate:
            self.calibrate("default", months=0, force=True)

    @rule(then_calibrate=st.booleans())
    def swap_the_board(self, then_calibrate):
        source = self.boards[self.simulator.source is self.boards[0]]
        self.simulator.swap(source)
        wait_until(lambda: self.served.get("/array")["serial"] == source.board.serial)
        self.served.ready()
        self.seen["swapped boards"] += 1
        if then_calibrate:
            self.calibrate("default", months=0, force=True)

    @rule()
    def make_rebuilds_slow_or_quick(self):
        """A rebuild takes long on a Pi with a year of runs. All else goes on meanwhile."""
        self.rebuilds_are_slow = not self.rebuilds_are_slow

    @rule()
    def restart(self):
        before = self.answers()
        self.daemon.close()
        self.start()
        assert self.answers() == before
        for result in self.issued.values():
            if not result["rescored"]:
                assert as_issued(self.served.client.predict(result["run_id"])) == result
        self.seen["restarts"] += 1

    def answers(self):
        """All that each model in force has learned, how it stands, and what it says of the assay's newest runs."""
        found = [self.served.get("/array")]
        for assay in ASSAYS:
            status = self.served.client.status(assay)
            found += [status[key] for key in ("model", "classes", "drift", "verification", "questions")]
            found.append(self.registry.trained(assay).estimator.to_bytes())
            for result in self.rescore(assay, 2):
                found.append(result and result | dict.fromkeys(("id", "issued_at", "calibration_age_s", "rescored")))
        return found

    def rescore(self, assay, runs):
        newest = self.served.get("/runs", assay=assay, limit=runs)["items"]
        return [call(self.served, "POST", f"/runs/{run['id']}/rescore", {}) for run in newest]

    @invariant()
    def holds_before_and_after_any_rebuild(self):
        self.results_stand_and_ok_is_justified()
        if self.registry.awaiting_rebuild() and not self.rebuilds_are_slow:
            self.may_rebuild = True
            self.served.station._on_model_change()
            wait_until(lambda: not self.registry.awaiting_rebuild())
            self.may_rebuild = False
            self.results_stand_and_ok_is_justified()

    def results_stand_and_ok_is_justified(self):
        for assay in ASSAYS:
            self.rescore(assay, 1)
        results = {result["id"]: as_issued(result) for result in self.served.client.results(rescored=True)}
        assert {key: results.get(key) for key in self.issued} == self.issued, "an issued result has changed"

        # No step both edits a run and gets a result, so the runs stand as they did when the new results were given.
        runs = all_runs(self.served)
        for result in (results[key] for key in results.keys() - self.issued.keys()):
            wrong = provenance.contradicted(self.behind_results[result["model_id"], result["model_revision"]], runs)
            assert not (wrong and result["status"] == "ok"), f"ok from a model that holds {wrong}: {result}"
            self.seen["results of a model that holds a corrected run" if wrong else f"{result['status']} results"] += 1
            self.seen[f"ok results of {result['assay']}"] += result["status"] == "ok"
        self.issued = results
        for result in results.values():
            if not result["rescored"]:
                listed = runs[result["run_id"]]
                assert (listed["predicted_label"], listed["predicted_status"]) == (result["label"], result["status"])


@pytest.fixture
def search(trained_assays, behind_results, monkeypatch, tmp_path):
    def run():
        seen, numbers = Counter(), count()

        def lab():
            shutil.rmtree(tmp_path / "lab", ignore_errors=True)
            shutil.copytree(trained_assays, tmp_path / "lab/data")
            seen["histories"] = next(numbers) + 1
            return Lab(tmp_path / "lab", behind_results, monkeypatch, seen)

        limits = settings(
            max_examples=HISTORIES,
            stateful_step_count=STEPS,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
            derandomize=False,
            report_multiple_bugs=False,
        )
        run_state_machine_as_test(seed(SEED)(lab), settings=limits)
        return seen

    return run


def test_the_promises_hold_for_steps_in_any_order(search, caplog):
    seen = search()
    print(*(f"{number:6} {what}" for what, number in sorted(seen.items())), sep="\n")
    require_no_crash(caplog)
    expected = ["restarts", "rebuild models", "calibrations", "activations", "imports", "array models"]
    expected += [*(f"ok results of {assay}" for assay in ASSAYS), "results of a model that holds a corrected run"]
    assert [what for what in expected if not seen[what]] == []


def test_the_search_finds_a_correction_that_leaves_the_model_valid(search, monkeypatch):
    monkeypatch.setattr(registry.Commit, "revalidate", lambda commit: None)
    with pytest.raises(AssertionError, match="ok from a model that holds"):
        search()


def test_the_promises_hold_for_writers_at_the_same_time(trained_assays, behind_results, tmp_path, caplog):
    shutil.copytree(trained_assays, tmp_path / "data")
    excluded, issued, rounds = set(), [], max(HISTORIES, 12)

    def ask(run_id):
        known = set(excluded)
        if result := call(served, "POST", f"/runs/{run_id}/rescore", {}):
            issued.append(result)
            held = {entry[0] for entry in behind_results[result["model_id"], result["model_revision"]]}
            assert not (held & known and result["status"] == "ok")

    def measuring(random):
        measure(served, TEA, purpose="reference")
        ask(measure(served, random.choice(CLASSES))["id"])

    def excluding(random):
        run_id = random.choice([run["id"] for run in all_runs(served).values() if run["purpose"] != "training"] or [1])
        if call(served, "PATCH", f"/runs/{run_id}", {"excluded": True}):
            excluded.add(run_id)
        ask(2)

    def labelling(random):
        run = random.choice(list(served.client.runs(assay="default"))[:12])
        call(served, "PATCH", f"/runs/{run['id']}", {"label": random.choice(CLASSES), "version": run["version"]})

    def changing_the_model(random):
        model_id = random.choice(served.get("/models", assay="default")["items"])["model_id"]
        path, body = random.choice(
            [("/train", {}), ("/calibrate", {"force": True}), (f"/models/{model_id}/activate", {})]
        )
        call(served, "POST", path, body)

    def work(writer):
        random = Random(SEED)
        for _ in range(rounds):
            writer(random)

    with bench(tmp_path, board(), cycle=CYCLE) as served, ThreadPoolExecutor() as pool:
        list(pool.map(work, [measuring, excluding, labelling, changing_the_model]))
        models = served.station.registry
        wait_until(lambda: not models.awaiting_rebuild())
        snapshot = models.trained()
        assert snapshot.model.invalid_reason is None
        assert provenance.contradicted(provenance.taught(snapshot.estimator), all_runs(served)) == []
        assert "rebuild" in {model["kind"] for model in served.get("/models", limit=1000)["items"]}
    with in_process(tmp_path / "data") as served:
        assert served.station.registry.trained().estimator.to_bytes() == snapshot.estimator.to_bytes()
        stored = {result["id"]: as_issued(result) for result in served.client.results(rescored=True)}
        assert [stored[result["id"]] for result in issued] == [as_issued(result) for result in issued] != []
    require_no_crash(caplog)
