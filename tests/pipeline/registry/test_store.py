import pytest

from plyscope.pipeline.registry.promotion import roll_back_champion
from plyscope.pipeline.tracking.client import create_client, get_artifact_directory


@pytest.mark.integration
def test_tags_alias_and_artifact_name_match_release_0_1_0(registry):
    for name, score in [("a", 0.1), ("b", 0.2), ("c", 0.3), ("d", 0.4)]:
        registry.register_new_bundle(name, score)
    roll_back_champion("tape")

    client = create_client()
    model = client.get_registered_model("plyscope-tape")
    assert model.tags == {"earlier_champions": "1 2", "overruled_up_to": "4"}
    assert {alias: int(version) for alias, version in model.aliases.items()} == {"champion": 3}
    version = client.get_model_version("plyscope-tape", "3")
    assert version.tags.keys() == {"architecture", "hash", "synthetic"}
    assert version.tags["synthetic"] == "False"
    assert (get_artifact_directory(client, version.run_id) / "bundle/manifest.json").is_file()
