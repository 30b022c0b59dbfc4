"""Every command understands `--recipe` in the same way, and a system's name tells its settings."""

from pathlib import Path

import pytest

from dcase_asd import UserError, evaluate, package, prepare, run, score, sweep, train
from tests.helpers import command


def names(*recipes):
    return sorted(system.name for system in evaluate(recipes=recipes, intervals=False).systems)


def test_a_file_means_its_content_and_not_its_name(tiny_data):
    run("twfr-gmm", 2023, tiny_data(2023))
    Path("twfr-gmm.yaml").write_text("extends: twfr-gmm\nfeatures: {bands: 32}")
    with pytest.raises(UserError, match="not trained for 2023 as it now stands"):
        names("twfr-gmm.yaml")
    run("twfr-gmm.yaml")
    assert (names("twfr-gmm.yaml"), names("twfr-gmm")) == (["twfr-gmm-edited"], ["twfr-gmm"])
    Path("other.yaml").write_text("name: mine\nextends: twfr-gmm\nfeatures: {bands: 16}")
    run("other.yaml")
    Path("other.yaml").write_text("name: mine\nextends: twfr-gmm\nfeatures: {bands: 8}")
    run("other.yaml")
    assert (names("other.yaml"), names("mine")) == (["mine.v2"], ["mine", "mine.v2"])


def test_a_recipes_name_finds_its_only_variant_in_every_command(tiny_data):
    Path("net.yaml").write_text("extends: twfr-gmm")
    run("net.yaml", 2021, tiny_data(parts=["dev", "eval"], machines=["fan"]), settings=["features.bands=16"])
    Path("net.yaml").unlink()
    packaged = list(package(["net"], rehearsal=True).systems.values())
    assert names("net") == packaged == [score("net").name] == [train("net").name] == ["net+bands=16"]


def test_a_file_is_found_without_its_plugin(tiny_data):
    Path("mine.py").write_text(
        "import dcase_asd\nclass Level(dcase_asd.Scorer):\n    kind: str = 'level'\n    gain: float = 1\n"
        "    def score(self, state, embeddings):\n        return self.gain * embeddings.mean(axis=(1, 2))\n"
    )
    prepare(2023, tiny_data(2023))
    for gain in ("1e-3", "2"):
        Path("mine.yaml").write_text(f"features: {{kind: log-mel}}\nscorer: {{kind: level, gain: {gain}}}")
        assert command("run", "--recipe", "mine.yaml", "--plugin", "mine.py").returncode == 0
    assert names("mine.yaml") == ["mine.v2"]


def test_names_say_which_member_and_which_section_a_setting_is_for(tiny_data):
    prepare(2023, tiny_data(2023, machines=["fan"]))
    Path("pair.yaml").write_text("members: [spectral-knn, twfr-gmm]")
    sweep(["pair.yaml"], settings=["members.0.weight=1,2", "members.1.weight=1,2"])
    assert names("pair") == [
        "pair",
        "pair+members.0.weight=2",
        "pair+members.0.weight=2+members.1.weight=2",
        "pair+members.1.weight=2",
    ]
    assert train("pair.yaml", settings=["members.1.recipe.scorer.kind=knn"]).name == "pair+members.1.scorer=knn"
    settings = ["features.hop=256", "network.hop=2", "network.hidden.1=16"]
    assert train("dense-ae", epochs=1, settings=settings).name == (
        "dense-ae+features.hop=256+hidden.1=16+network.hop=2+epochs=1"
    )
