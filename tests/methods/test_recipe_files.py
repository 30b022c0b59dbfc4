from pathlib import Path

import pytest

from dcase_asd import UserError
from dcase_asd.challenge.editions import EDITIONS
from dcase_asd.detection.recipe.loading import builtin_recipes, load_recipe
from dcase_asd.detection.recipe.settings import parse_settings
from tests.helpers import RECIPES, command

TEXT = builtin_recipes()["dense-ae"].read_text() + "# Größe\n"


def saved(content, name="dense-ae.yaml"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"---\n{TEXT}",
        TEXT.replace("0.001", "1e-3"),
    ],
    ids=["crlf", "bom", "utf-16", "document-start", "exponent"],
)
def test_a_recipe_as_people_save_it_is_the_same_recipe(content):
    assert load_recipe(saved(content)) == load_recipe("dense-ae")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT + "scorer: {kind: knn}\n", "line 12: .*the key 'scorer' is repeated"),
        (TEXT.replace("epochs", "epoch"), "training.epoch: unknown key"),
        (TEXT.replace("bottleneck", "botleneck"), "network.botleneck: unknown key"),
        (TEXT.replace("2022: {training.batch_size", "2022: {training.batch"), "training.batch: unknown key"),
        (TEXT.replace("2022:", "2202:"), "Unknown edition '2202'"),
        (TEXT + "machines: {toycar: {training.epochs: 3}}", "Did you mean 'ToyCar'"),
        (TEXT.replace("log-mel", "logmel"), "Did you mean 'log-mel'"),
        (TEXT.replace("epochs: 100", "epochs: 0"), "training.epochs: Input should be greater"),
        (TEXT.replace("  2020", "\t2020"), "not tabs"),
        (TEXT.encode("latin-1"), "not UTF-8"),
        ("", "is not a recipe"),
        ("extends: dense-ae.yaml", "in a circle"),
        ("name: ../../x\nextends: dense-ae", "name: String should match"),
        ("features: {kind: log-mel}\nscorer: {kind: network}", "need a network"),
        ("extends: dense-ae\nscorer: {kind: log-odds}", "does not suit"),
        ("members: [ensemble]", "cannot be trained inside another"),
        ("a: !!python/object/apply:os.system [touch ran]", "could not determine a constructor"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "more than 20,000 values"),
        ("#" * 300_000, "larger than the limit"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_faulty_recipe_is_refused_with_its_file_and_cause(content, cause):
    with pytest.raises(UserError, match=f"(?s){cause}") as refusal:
        load_recipe(saved(content))
    assert "dense-ae" in str(refusal.value) or "ensemble" in str(refusal.value)
    assert not Path("ran").exists()


def test_a_yaml_bomb_is_refused_under_a_memory_cap():
    resource = pytest.importorskip("resource")
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12))]
    result = command(
        "recipes", saved("\n".join(lines)), preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
    )
    assert (result.returncode, "more than 20,000 values" in result.stderr) == (1, True)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("options", [[], ["--full"]])
def test_a_printed_recipe_can_be_used_as_a_file(cli, name, options):
    assert load_recipe(saved(cli("recipes", name, *options).out, f"{name}.yaml")) == load_recipe(name)


def test_each_edition_has_its_own_autoencoder_settings():
    sizes = [load_recipe("dense-ae").applied(edition).training.batch_size for edition in EDITIONS.values()]
    assert sizes == [512, 512, 512, 256, 256, 256, 256]


def test_a_users_setting_wins_over_the_recipes_exceptions():
    recipe = load_recipe("dense-ae", {"training.batch_size": 256}).applied(EDITIONS["2020"])
    assert (recipe.training.batch_size, recipe.features.offset > 0) == (256, True)


def test_a_new_kind_drops_the_old_kinds_settings():
    scorer = load_recipe("spectral-knn", parse_settings(["scorer.components=3", "scorer.kind=gmm"])).scorer
    assert (scorer.kind, scorer.components) == ("gmm", 3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["epochs"], "expected KEY=VALUE"),
        (["a=1", "a=2"], "two different values"),
        (["training.epochs.x=1"], "no setting"),
    ],
)
def test_a_faulty_setting_is_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        load_recipe("dense-ae", parse_settings(settings))
