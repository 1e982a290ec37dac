"""Whether the models are on this machine. None is downloaded or loaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attune_field.cli.doctor.check import Check
from attune_field.models.files import companion_file
from attune_field.models.names import DEFAULT_MODEL
from attune_field.settings import Settings

_ONNX = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_SAFETENSORS = ("model.safetensors",)


def check(settings: Settings) -> Iterator[Check]:
    if settings.embedder_url:
        yield Check(
            "embedder", "info", "An embedding API is set. The running Field's readiness shows whether it answers"
        )
    else:
        yield _model("embedder", "ATTUNE_EMBEDDER", settings.embedder, _ONNX)
    if settings.entailment_model != "none":
        yield _model("entailment model", "ATTUNE_ENTAILMENT_MODEL", settings.entailment_model, _SAFETENSORS)
    if (names := settings.pii_names or "no").lower() not in ("0", "false", "no", "off"):
        source = DEFAULT_MODEL if names.lower() in ("1", "true", "yes", "on") else names
        yield _model("name model", "ATTUNE_PII_NAMES", source, _SAFETENSORS)


def _model(name: str, variable: str, source: str, weights: Sequence[str]) -> Check:
    lacking = Check(name, "fault", f"{source} lacks tokenizer.json or {weights[-1]}", f"Correct {variable}.")
    try:
        if companion_file(source, "tokenizer.json") and any(companion_file(source, each) for each in weights):
            return Check(name, "ok", f"{source} is on this machine")
    except (OSError, ValueError):
        return lacking
    if source.startswith((".", "~", "/")) or source.count("/") > 1 or Path(source).is_dir():
        return lacking
    fix = f"The next start downloads it. Without a network, set {variable} to a folder that holds it."
    return Check(name, "warning", f"{source} is not cached", fix)
