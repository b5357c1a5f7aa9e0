from pathlib import Path

import pytest

from plyscope.core.errors import InputError
from plyscope.pipeline.registry.promotion import list_versions, register_candidate, roll_back_champion

pytestmark = pytest.mark.integration


def test_candidate_replaces_champion_only_if_no_worse(registry):
    registry.register_new_bundle("first", 0.8)
    decision = registry.register_new_bundle("worse", 0.7)
    assert (decision.candidate, decision.candidate_score, decision.former_score) == (2, 0.7, 0.8)
    assert register_candidate(registry.write_bundle("diverged", 0), lambda bundle: float("nan")).champion == 1
    assert registry.get_exported_champion() == ("first", 1)
    registry.register_new_bundle("equal", 0.8)
    assert registry.get_exported_champion() == ("equal", 4)
    assert register_candidate(Path("worse"), registry.read_score).candidate == 2
    assert [version.champion for version in list_versions("tape")] == [False, False, False, True]


def test_champion_is_rescored_and_replaced_if_incompatible(registry):
    registry.register_new_bundle("first", 0.9)
    register_candidate(registry.write_bundle("second", 0.1), lambda bundle: -registry.read_score(bundle))
    assert registry.get_exported_champion() == ("second", 2)

    def reject_champion(bundle):
        if registry.read_score(bundle) == 0.1:
            raise InputError("the classes differ")
        return 0.0

    decision = register_candidate(registry.write_bundle("third", 0.0), reject_champion)
    assert "the classes differ" in decision.reason
    assert registry.get_exported_champion() == ("third", 3)


def test_real_model_outranks_synthetic_model_regardless_of_score(registry):
    registry.register_new_bundle("synthetic", 0.9, synthetic=True)
    registry.register_new_bundle("real", 0.5)
    registry.register_new_bundle("better-synthetic", 1.0, synthetic=True)
    assert registry.get_exported_champion() == ("real", 2)


def test_manual_champion_is_replaced_only_by_better_new_version(registry, cli):
    for name, score in [("a", 0.5), ("b", 0.6), ("c", 0.9), ("d", 0.8)]:
        registry.register_new_bundle(name, score)
    assert cli("rollback", "tape", "--json").json["champion"] == 2
    for name in "cd":
        register_candidate(Path(name), registry.read_score)
    assert registry.get_exported_champion() == ("b", 2)
    cli("rollback", "tape")
    assert registry.get_exported_champion() == ("a", 1)
    with pytest.raises(InputError, match="tape champion"):
        roll_back_champion("tape")

    cli("promote", "tape", "4")
    assert registry.get_exported_champion() == ("d", 4)
    cli("promote", "tape", registry.write_bundle("external", 0.1))
    assert registry.get_exported_champion() == ("external", 5)
    registry.register_new_bundle("new", 0.2)
    assert registry.get_exported_champion() == ("new", 6)

    unknown_version = cli("promote", "tape", "9")
    assert unknown_version.status == 2 and "1, 2, 3, 4, 5, 6" in unknown_version.err
    wrong_kind = cli("promote", "tape", registry.write_bundle("scan", 1, kind="ct"))
    assert wrong_kind.status == 2 and "scan: " in wrong_kind.err and "ct model" in wrong_kind.err
    assert cli("promote", "tape", "--list").out.splitlines()[-1].endswith("*")
    assert cli("promote", "tape", "latest", "--json").json["champion"] == 6
