"""Finding the saved model, and the section within it, for a clip that is not part of a data set."""

from dataclasses import dataclass
from pathlib import Path

from dcase_asd.challenge.editions import EDITIONS, Group
from dcase_asd.challenge.names import parse_clip_name
from dcase_asd.data.dataset import Dataset, choose_machines
from dcase_asd.errors import UserError, listing
from dcase_asd.progress import Progress
from dcase_asd.steps.selection import find_run, unchanged_recipe
from dcase_asd.workspace.model_file import read_model_record
from dcase_asd.workspace.store import Workspace


@dataclass(frozen=True)
class SavedModels:
    files: dict[tuple[str, int], Path]  # by the machine type and section that each scores
    dataset_name: str
    dataset: Dataset | None  # None for model files that were given by path

    def group_of(self, clip: Path, machine: str | None, section: int | None) -> Group:
        """What the user does not say is read from the clip's folders and official name, if there is a choice."""
        machines = sorted({name for name, _ in self.files})
        if machine is not None:
            machines = choose_machines([machine], machines)
        elif len(machines) > 1:
            folders = [part.lower() for part in reversed(clip.resolve().parent.parts)]
            machines = [name for folder in folders for name in machines if name.lower() == folder][:1] or machines
        if len(machines) > 1:
            raise UserError(f"Which machine type is {clip} of? Say with --machine: {listing(machines, 20)}.")
        edition = EDITIONS.get(self.dataset_name)
        named = parse_clip_name(clip.name, edition) if edition else None
        sections = sorted(number for name, number in self.files if name == machines[0])
        if section is None and named:
            section = named.section
        elif section is None and len(sections) == 1:
            section = sections[0]
        if section is None or section not in sections:
            raise UserError(f"Which section of {machines[0]} is {clip} of? Say with --section: {listing(sections)}.")
        return edition.group(machines[0], section, named.domain) if edition and named else Group(machines[0], section)


def saved_models(
    model: str | Path | None,
    recipe: str | Path | None,
    year: int | str | None,
    seed: int | None,
    store: Workspace,
    progress: Progress,
) -> SavedModels:
    """:param model: a model file or a folder of them. Without it, the run in the workspace that is meant."""
    dataset = None
    if model is None:
        dataset = store.dataset(year, progress)
        run = find_run(store, dataset, recipe, seed=seed)
        unchanged_recipe(run.system)
        records = {run.model_path(scope): record for scope, record in run.models().items()}
        if stale := set(run.trained_machines()) - {one.machine for r in records.values() for one in r.calibrations}:
            raise run.lacks_model(sorted(stale))
        if not records:
            raise run.lacks_model(dataset.machines)
    elif recipe is not None or seed is not None:
        raise UserError("--model names the model by itself. Leave out --recipe and --seed.")
    else:
        paths = sorted(Path(model).glob("*.safetensors")) if Path(model).is_dir() else [Path(model)]
        if not (paths and paths[0].exists()):
            raise UserError(f"There is no saved model at {model}. 'dcase-asd train' prints where it keeps them.")
        records = {path: read_model_record(path) for path in paths}
    files: dict[tuple[str, int], Path] = {}
    for path, record in records.items():
        for one in record.calibrations:
            if files.setdefault((one.machine, one.section), path) != path:
                raise UserError(f"{files[one.machine, one.section]} and {path} both score {one.machine}. Give one.")
    return SavedModels(files, next(iter(records.values())).dataset, dataset)
