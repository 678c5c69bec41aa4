"""Cuts a model down to what shows a failure or a finding, and makes that fit to publish."""

from __future__ import annotations

import base64
import contextlib
import functools
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from partdiff import catalog
from partdiff.analysis.causes import importer_fault, pipeline_failed
from partdiff.analysis.conclude import conclude_show
from partdiff.analysis.wording.english import count, listing
from partdiff.commands.reduce import reproducer
from partdiff.config import Config
from partdiff.errors import PartdiffError
from partdiff.experiments import symptoms
from partdiff.experiments.models import OpenedModel, Runnable
from partdiff.experiments.submodels import Submodels, outcome, unimported
from partdiff.experiments.symptoms import Outcome, Symptom
from partdiff.snapshot import Snapshot


@dataclass
class Reduction:
    """What `reduce` did."""

    files: list[Path] = field(default_factory=list)
    """The model, the script and the text. Empty if there was nothing to reduce."""
    shows: str = ""
    """The failure or finding, in the reduced model's own names."""
    nodes: list[str] = field(default_factory=list)
    """The nodes that show it, by their names in the user's file. No written file has these."""
    operators: list[str] = field(default_factory=list)
    """Of the reduced model. It also has whatever works out those nodes' constants and sizes."""
    minimal: bool = False
    """No single node can go. False if the time ran out first."""
    notes: list[str] = field(default_factory=list)

    @property
    def exit_code(self) -> int:
        return int(not self.files)


def require_room(folder: Path) -> None:
    """No file is ever replaced, so no input can be."""
    for name in (*reproducer.MODELS.values(), reproducer.SCRIPT, reproducer.TEXT):
        if os.path.lexists(folder / name):
            raise PartdiffError(f"{folder / name}: this exists already. Choose another folder.")
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise PartdiffError(f"{nearest}: this is no folder to write in. Choose another folder.")


def reduce_model(
    opened: OpenedModel, folder: Path, code: str | None, seconds: float, config: Config
) -> Reduction:
    model, path = opened.content, opened.path or "the module"
    if not isinstance(model, Runnable):
        raise PartdiffError(f"{path}: is already partitioned. Give reduce the model itself.")
    progress = functools.partial(config.on_progress, opened.side)
    is_onnx = model.session.model.format == "onnx"
    if not is_onnx and code == importer_fault.CAUSE.code:
        raise _needs_onnx(path)
    whole: Outcome
    try:
        whole = opened.snapshot()
    except PartdiffError as error:
        if not (is_onnx and str(error).startswith(f"{path}: ")):
            raise
        whole = str(error).removeprefix(f"{path}: ")
    symptom = _symptom(whole, code)
    if isinstance(symptom, str):
        return Reduction(notes=[symptom])
    imported = None if isinstance(whole, str) else whole.imported
    if not (is_onnx or imported):
        raise _needs_onnx(path)
    with unimported(model) if is_onnx else contextlib.nullcontext(model) as cuttable:
        submodels = Submodels(cuttable, imported)
        found, finished = submodels.smallest(symptom, seconds, progress)
        if found is None and finished:
            raise PartdiffError(
                f"{path}: no submodel of it shows the same, not even all its nodes in a new file. "
                "The cause lies in the file as a whole; `partdiff show` says what it is."
            )
        nodes = range(len(submodels.names)) if found is None else found
        submodel = submodels.submodel(nodes, anonymous=True)
        got, file = outcome(cuttable, submodel), submodels.file(submodel)
        ran = outcome(cuttable, submodels.submodel([])) if isinstance(got, str) else got
    if not (shows := (symptom.renamed or symptom).shown_by(got)):
        raise PartdiffError(
            f"{path}: {listing(map(repr, submodels.named(nodes)))} show it, but not with random "
            "weights and neutral names, so nothing was written. Look at those values and names."
        )
    settings = model.pipeline.settings
    source = reproducer.script(file, settings, "" if isinstance(got, str) else got.prepare, config)
    files = {
        reproducer.MODELS[file.format]: base64.b64decode(file.content),
        reproducer.SCRIPT: source.encode(),
    }
    progress("trying the script on stock TVM")
    stock = _verdict(reproducer.on_stock_tvm(files, settings, config), got)
    public = replace(
        settings,
        backend=Path(settings.backend).name,
        before=[Path(s).name if catalog.is_function(s) else s for s in settings.before],
    )
    text = reproducer.text(file, public, ran, shows, stock)
    files[reproducer.TEXT] = text.encode(errors="backslashreplace")
    notes = [stock]
    if own := reproducer.own_files(settings, config):
        notes.append(f"Run the script in a folder that has {listing(own)}, which were not copied.")
    if not nodes:
        notes.append("It happens without any of the model's nodes, so the model is not the cause.")
    if file.kept_constants:
        kept = count(file.kept_constants, "constant")
        notes.append(f"Not made random: {kept} with a single number, sizes or axes.")
    if not finished:
        notes.append(f"The search was stopped after {seconds:g} s. Raise --budget to go on.")
    names = submodels.named(nodes)
    return Reduction(_write(folder, files), shows, names, file.operators, finished, notes)


def _needs_onnx(path: str) -> PartdiffError:
    return PartdiffError(
        f"{path}: the problem lies in its import, and only ONNX can be cut before that. "
        "Narrow it down with --shape and --output-node."
    )


def _symptom(whole: Outcome, code: str | None) -> Symptom | str:
    """Or else why there is nothing to reduce."""
    if isinstance(whole, str) or whole.failure:
        if code not in (None, pipeline_failed.CAUSE.code):
            return f"The run fails before it could find {code}. Leave out --finding to reduce that."
        return symptoms.refusal(whole) if isinstance(whole, str) else symptoms.failure(whole)
    findings = conclude_show(whole).findings
    if wanted := next((each for each in findings if each.code == code), None):
        return symptoms.finding(wanted, whole)
    codes = ", ".join(dict.fromkeys(each.code for each in findings))
    offer = f"--finding can take {codes}." if codes else "It has no findings."
    absent = f"`show --no-fixes` does not find {code}" if code else "The model does not fail"
    return f"{absent}. {offer}"


def _verdict(ending: str, got: Outcome) -> str:
    """The script has none of partdiff's workarounds and models, so it may do something else."""
    if isinstance(got, Snapshot) and catalog.is_rules(got.settings.backend) and not ending:
        return "On stock TVM the script only imports the model, since a rules file needs partdiff."
    if ending:
        return f"On stock TVM the script ends with {ending.rstrip('.')}."
    if isinstance(got, str) or got.failure:
        return "On stock TVM the script does NOT fail, so the fault may be partdiff's own."
    return "On stock TVM the script prints the partitioned module."


def _write(folder: Path, files: dict[str, bytes]) -> list[Path]:
    """All of them or none."""
    with contextlib.ExitStack() as undo:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                with (folder / name).open("xb") as file:
                    undo.callback((folder / name).unlink)
                    file.write(content)
        except OSError as error:
            raise PartdiffError(
                f"{folder}: cannot write there: {error.strerror}. Choose another folder."
            ) from None
        undo.pop_all()
    return [folder / name for name in files]
