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


def test_every_command_takes_a_seed_behind_the_name(tiny_data, cli):
    data = tiny_data(parts=["dev", "eval"], machines=["fan"])
    prepare(2021, data)
    clip = min(data.glob("dev_data/fan/source_test/*"))
    for words in (["train"], ["score"], ["threshold"], ["run"], ["sweep"], ["evaluate"], ["report"], ["predict", clip],
                  ["explain", clip], ["embed", "--output", "tree"], ["package", "--rehearsal"]):  # fmt: skip
        result = cli(*words, "--recipe", "spectral-knn@3")
        assert (result.code, "Using" in result.err) == (0, False), words
    assert [path.name for path in Path("dcase-workspace/runs/2021").glob("*/seed-*")] == ["seed-3"]
    assert "two seeds" in cli("score", "--recipe", "spectral-knn@3", "--seed", 4).err
    assert "not trained" in cli("evaluate", "--recipe", "spectral-knn@4").err


def test_a_command_says_which_seed_it_picked_or_lists_the_choices(tiny_data, cli):
    prepare(2021, tiny_data(machines=["fan"]))
    train("twfr-gmm@1")
    assert "Using twfr-gmm@1." in cli("score").err
    train("twfr-gmm@2")
    assert "Several runs fit: twfr-gmm@1, twfr-gmm@2" in cli("score").err
    train("twfr-gmm")
    assert "Using twfr-gmm@0, and not twfr-gmm@1, twfr-gmm@2." in cli("score").err


def test_a_name_that_two_data_sets_use_for_other_systems_needs_its_year(tiny_data, cli):
    for year, bands in ((2020, 8), (2023, 16)):
        run({"name": "mine", "extends": "twfr-gmm", "features": {"bands": bands}}, year, tiny_data(year, str(year)))
    assert "each of 2020, 2023. Choose one with --year" in cli("recipes", "mine").err
    assert "bands: 16" in cli("recipes", "mine", "--year", 2023).out
