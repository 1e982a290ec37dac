"""Whether the models are on this machine. None is downloaded or loaded."""

from collections.abc import Iterator, Sequence

from attune_field.cli.doctor.check import Check
from attune_field.models.files import is_folder, present_file
from attune_field.models.names import source_of
from attune_field.models.onnx_embedder import WEIGHTS
from attune_field.settings import Settings

_SAFETENSORS = ("model.safetensors",)


def check(settings: Settings) -> Iterator[Check]:
    if settings.embedder_url:
        yield Check(
            "embedder", "info", "An embedding API is set. The running Field's readiness shows whether it answers"
        )
    else:
        yield _model("embedder", "ATTUNE_EMBEDDER", settings.embedder, WEIGHTS)
    if settings.entailment_model != "none":
        yield _model("entailment model", "ATTUNE_ENTAILMENT_MODEL", settings.entailment_model, _SAFETENSORS)
    if source := source_of(settings.pii_names or ""):
        yield _model("name model", "ATTUNE_PII_NAMES", source, _SAFETENSORS)


def _model(name: str, variable: str, source: str, weights: Sequence[str]) -> Check:
    lacking = Check(name, "fault", f"{source} lacks tokenizer.json or {weights[-1]}", f"Correct {variable}.")
    try:
        if present_file(source, "tokenizer.json") and present_file(source, *weights):
            return Check(name, "ok", f"{source} is on this machine")
    except (OSError, ValueError):
        return lacking
    if is_folder(source):
        return lacking
    fix = f"The next start downloads it. Without a network, set {variable} to a folder that holds it."
    return Check(name, "warning", f"{source} is not cached", fix)
