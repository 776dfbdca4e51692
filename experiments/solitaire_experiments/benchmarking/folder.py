"""An entry's folder as `benchmark` finds it: whether it holds the entry that is asked for."""

import shutil
from pathlib import Path

import msgspec

from solitaire_core.types import Json
from solitaire_experiments.benchmarking.entries import ENTRY_VERSION, Entry, run_folder
from solitaire_experiments.provenance.code import SuiteCode
from solitaire_experiments.provenance.files import digest_of_text
from solitaire_experiments.provenance.spec import Spec, check_same, refuse
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import check_folder, write_atomically, write_json
from solitaire_experiments.training.folder import has_work, is_finished, read_spec
from solitaire_experiments.training.recipe import Recipe


def _run_folders(folder: Path) -> list[Path]:
    return [each for each in folder.glob("runs/*") if each.is_dir()]


def open_entry(folder: Path, recipes: list[Recipe], name: str | None) -> Entry:
    """`recipes` has one for each id. An entry with nothing to reuse, as after a first crash, may become another."""
    entry = Entry(folder) if check_folder(folder, "entry") else None
    begun = [read_spec(each) for each in filter(has_work, _run_folders(folder))]
    if entry and (entry.runs or begun):
        for recipe in recipes:
            check_same(_spec_of(entry, begun, recipe), recipe.spec, recipe.learner.code, folder, "entry")
        if name not in (None, entry.about["name"]):
            write_json(folder / "entry.json", "entry", entry.about["version"], entry.about | {"name": name})
    else:
        write_json(folder / "entry.json", "entry", ENTRY_VERSION, _about(recipes) | {"name": name})
        write_atomically(folder / "source.txt", recipes[0].learner.code.source)
        shutil.rmtree(folder / "sources", ignore_errors=True)
    return Entry(folder)


def _about(recipes: list[Recipe]) -> Json:
    """The content of entry.json."""
    first = recipes[0]
    assert first.track is not None
    code = first.learner.code
    by_id = {each.spec.env: each.spec.settings for each in recipes}
    are_alike = all(each == first.spec.settings for each in by_id.values())
    return {
        "track": first.track.name,
        "track_version": first.track.version,
        "learner": first.learner.name,
        "budget": first.budget,
        "settings": first.spec.settings if are_alike else by_id,
        "source": {"file": "source.txt", "sha256": digest_of_text(code.source)},
        "captured": code.captured,
    }


def _spec_of(entry: Entry, begun: list[Spec], asked: Recipe) -> Spec:
    """What the entry says of a run such as this one. Its settings all count as named, so that none can differ."""
    code = asked.learner.code
    stored = entry.settings_on(asked.spec.env)
    settings = dict(migrations.upgrade_entry_settings(entry.about, stored, asked.settings.arguments))
    files: dict[str, str] = {}
    for run_files in [*(run.files for run in entry.runs), *(spec.files for spec in begun)]:
        files |= run_files
    if not code.is_ours and entry.about["captured"] is None:  # Its source is all that is known of its code.
        files[code.source_name] = entry.about["source"]["sha256"]
    return msgspec.structs.replace(
        asked.spec,
        algo=entry.learner,
        track=entry.track,
        steps=entry.budget,
        settings=settings,
        named=tuple(name for name in settings if name != "observation"),
        captured=entry.about["captured"],
        files=files,
    )


def check_one_code(entry: Entry, missing: list[Recipe]) -> None:
    """Our learners change with the release. An entry that has runs of one code gets none of another."""
    if not missing or not missing[0].learner.code.is_ours:
        return
    today = missing[0].learner.code.suite_code
    codes = {run_folder(run.env, run.seed): msgspec.convert(run.suite_code, list[SuiteCode]) for run in entry.runs}
    for folder in filter(has_work, _run_folders(entry.folder)):
        codes[folder.relative_to(entry.folder)] = list(read_spec(folder).suite_code)
    for recipe in missing:
        place = run_folder(recipe.spec.env, recipe.spec.seed)
        if not is_finished(entry.folder / place) and today not in codes.setdefault(place, []):
            codes[place].append(today)
    first, *others = codes.values()
    if all(each == first for each in others):
        return
    old = next(each for code in codes.values() for each in code if each != today)
    found = [f"{name} has changed" for name, digest in old.files.items() if today.files.get(name) != digest]
    found.append(f"the code of {entry.learner} is {old} there, not {today}")
    refuse(found, entry.folder, "entry", " All of an entry's runs must come from one release.")


def gather_sources(folder: Path) -> None:
    for run in filter(is_finished, _run_folders(folder)):
        if (run / "sources").exists():
            shutil.copytree(run / "sources", folder / "sources", dirs_exist_ok=True)
