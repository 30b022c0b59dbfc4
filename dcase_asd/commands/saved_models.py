"""Finding the saved model, and the section within it, for a clip that is not part of a data set."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from dcase_asd.challenge.editions import KNOWN_MACHINES, Group, OwnRules, Rules, Section
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.data.dataset import choose_machines
from dcase_asd.data.own_layout import ID_FOLDER, machine_name
from dcase_asd.detection.fusion import Model
from dcase_asd.detection.recipe.loading import RecipeLike
from dcase_asd.support.errors import UserError, listing
from dcase_asd.support.plugins.loading import WithPlugins
from dcase_asd.support.progress import SILENT, Progress
from dcase_asd.workspace.lookup import Lookup
from dcase_asd.workspace.model_file import load_model, read_model_record
from dcase_asd.workspace.run import Run
from dcase_asd.workspace.store import Workspace, WorkspaceLike


@dataclass(frozen=True, kw_only=True)
class ModelChoice(WithPlugins):
    """The options that `predict` and `explain` share."""

    model: str | Path | None = None  # a model file, or a folder of them; otherwise a run of the workspace
    recipe: RecipeLike | None = None
    year: int | str | None = None
    seed: int | None = None
    machine: str | None = None
    section: int | None = None
    device: str = "auto"
    workspace: WorkspaceLike = None
    progress: Progress = SILENT


@dataclass(frozen=True)
class SavedModels:
    files: dict[Section, Path]
    rules: Rules
    run: Run | None  # None for model files that were given by path
    _loaded: dict[Path, Model] = field(default_factory=dict)  # the last, which may serve the next section too

    def load(self, section: Section, device: str) -> Model:
        if (path := self.files[section]) not in self._loaded:
            self._loaded.clear()
            self._loaded[path] = load_model(path, device)
        model = self._loaded[path]
        if self.run is None:
            return model
        return replace(model, record=self.run.record(self.run.saved_models()[section]))  # type: ignore[arg-type]

    def group_of(self, clip: Path, choice: ModelChoice) -> Group:
        """The machine type and section that the user gave, or else those that the clip's folders and name tell."""
        folders = clip.resolve().parent.parts
        machine = self._machine(clip, folders, choice.machine)
        named = parse_clip_name(clip.name, self.rules) if self.rules.has_official_names else None
        numbers = sorted(section.number for section in self.files if section.machine == machine)
        number = choice.section
        if number is None:
            number = named.section if named else self._id_in(folders)
        if number is None and len(numbers) > 1:
            raise UserError(f"Which section of {machine} is {clip} of? Say with --section: {listing(numbers)}.")
        if number is not None and number not in numbers:
            raise UserError(
                f"{clip}: there is no model for section {number} of {machine}, only for {listing(numbers)}. "
                "Train one, or say with --section which to use."
            )
        number = numbers[0] if number is None else number
        return self.rules.group(machine, number, named.domain if named else None)

    def _machine(self, clip: Path, folders: tuple[str, ...], given: str | None) -> str:
        trained = sorted({section.machine for section in self.files})
        told = choose_machines([given], self._machine_types())[0] if given else self._machine_in(folders)
        if told is None and len(trained) > 1:
            raise UserError(f"Which machine type is {clip} of? Say with --machine: {listing(trained, 20)}.")
        if told is not None and told not in trained:
            raise UserError(
                f"{clip}: there is no model for {told}, only for {listing(trained, 20)}. "
                "Train one, or say with --machine which to use."
            )
        return told or trained[0]

    def _machine_types(self) -> list[str]:
        """Those that a folder may name. A name that the user chose says nothing about the challenge's types."""
        own = {machine.lower(): machine for machine in self.rules.machines}
        known = {machine.lower(): machine for machine in KNOWN_MACHINES}
        return sorted((known | own if self.rules.has_official_names or own.keys() <= known.keys() else own).values())

    def _machine_in(self, folders: tuple[str, ...]) -> str | None:
        """The nearest folder that names a machine type, alone or with those above it as in MIMII's layout."""
        types = {machine.lower(): machine for machine in self._machine_types()}
        names = (machine_name(folders[start:end]) for end in range(len(folders), 0, -1) for start in range(end))
        return next((types[name.lower()] for name in names if name.lower() in types), None)

    def _id_in(self, folders: tuple[str, ...]) -> int | None:
        """MIMII's ID folder, if the model was trained on that layout."""
        if self.rules.sections["dev"] == {self.rules.name: (0,)}:
            return None
        return next((int(match[1]) for folder in reversed(folders) if (match := ID_FOLDER.fullmatch(folder))), None)


def saved_models(choice: ModelChoice) -> SavedModels:
    if choice.model is None:
        return _in_workspace(choice)
    if choice.recipe is not None or choice.seed is not None:
        raise UserError("--model names the model by itself. Leave out --recipe and --seed.")
    given = Path(choice.model)
    paths = sorted(given.glob("*.safetensors")) if given.is_dir() else [given]
    if not (paths and paths[0].exists()):
        raise UserError(f"There is no saved model at {given}. 'dcase-asd train' prints where it keeps them.")
    files: dict[Section, Path] = {}
    for path in paths:
        record = read_model_record(path)
        for section in record.thresholds:
            if files.setdefault(section, path) != path:
                raise UserError(f"{files[section]} and {path} both score {section.machine}. Give one.")
    rules = record.rules
    if isinstance(rules, OwnRules):  # each file may know only its own sections
        rules = OwnRules.of(rules.name, [*files, *(Section.of(group) for group in rules.groups("dev"))])
    return SavedModels(files, rules, None)


def _in_workspace(choice: ModelChoice) -> SavedModels:
    """A model serves until a new one is trained, whatever has happened to the audio."""
    store = Workspace(choice.workspace)
    dataset = store.dataset(choice.year)
    lookup = Lookup(store, dataset, choice.recipe, (), choice.seed, choice.progress)
    run = lookup.trained_run()
    lookup.recipe_of(run.system)  # which refuses an edited plug-in
    models = run.saved_models()
    if not models:
        raise run.lacks_model(dataset.machines)
    if older := sorted({section.machine for section, model in models.items() if not model.is_current}):
        choice.progress.note(
            f"The training clips or members of {listing(older)} have changed since {run.name} was trained. "
            "Its earlier model is used until you train it again."
        )
    return SavedModels({section: model.path for section, model in models.items()}, dataset.rules, run)
