import pytest
from hypothesis import given
from hypothesis import strategies as st

from enose_daemon.analysis import (
    ConformityResult,
    IdentityResult,
    QuantityResult,
    combine_conformity,
    combine_identity,
    combine_quantity,
)
from enose_daemon.drift import DriftError

PASS = ConformityResult("pass", "ok", "", 1.0, 2.0, [])
FAIL = ConformityResult("fail", "ok", "", 3.0, 2.0, [4, 1])
UNTOLD = ConformityResult(None, "unknown", "Nothing was measured.", None, None, [])
STATUSES = st.sampled_from(["ok", "uncertain", "unknown"])


@given(st.lists(st.tuples(st.sampled_from(["beer", "wine"]), STATUSES), min_size=1, max_size=5))
def test_an_identity_is_ok_only_if_every_replicate_is_ok_and_agrees(answers):
    combined = combine_identity([IdentityResult(label, 0.99, status, "") for label, status in answers])
    assert (combined.status == "ok") == (set(answers) == {(combined.label, "ok")})
    assert bool(combined.reason) == (combined.status != "ok")


@given(st.lists(st.sampled_from([PASS, FAIL, UNTOLD]), min_size=1, max_size=5))
def test_a_verdict_needs_every_replicate(results):
    combined, verdicts = combine_conformity(results), {result.verdict for result in results}
    assert combined.verdict == (results[0].verdict if len(verdicts) == 1 else None)
    assert (combined.status == "ok") == (combined.verdict is not None)


def test_disagreeing_verdicts_show_the_worst_replicate():
    reason = "The replicates disagree: 2 passed, 1 failed."
    assert combine_conformity([PASS, FAIL, PASS]) == (None, "uncertain", reason, 3.0, 2.0, [4, 1])


def test_amounts_are_averaged_if_their_intervals_meet():
    ten, twelve, twenty = (QuantityResult(amount, amount - 2, amount + 2, "ok", "") for amount in (10, 12, 20))
    assert combine_quantity([ten, twelve]) == (11, 9, 13, "ok", "")
    assert combine_quantity([ten, twenty]) == (15, 8, 22, "uncertain", "The replicates disagree: 10 to 20.")
    lost = QuantityResult(None, None, None, "unknown", "Nothing was measured.")
    assert combine_quantity([ten, lost]) == (
        10,
        8,
        12,
        "uncertain",
        "Replicate 2 of 2 is unknown. Nothing was measured.",
    )
    assert combine_quantity([lost])[:4] == (None, None, None, "unknown")


@pytest.mark.parametrize("combine", [combine_identity, combine_conformity, combine_quantity])
def test_no_replicates_is_an_error(combine):
    with pytest.raises(DriftError, match="no replicates"):
        combine([])
