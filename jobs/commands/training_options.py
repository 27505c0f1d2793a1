"""Arguments of the commands that train a timeline model."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from models.paper.profile import PaperProfile, Variant

_TRAINING = "Training"
_PAPER = "The paper profile"


def _option(panel: str, explanation: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=explanation, rich_help_panel=panel, **more)


ModelFolder = Annotated[
    Path | None,
    typer.Option("--model", help="A model folder. Default: WATERSHED_MODEL, else the starter."),
]
Json = Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")]
Scratch = Annotated[
    bool, _option(_TRAINING, "Keep only the model's encoder, not its network.", "--scratch")
]
Seed = Annotated[int, _option(_TRAINING, "The same seed gives the same result.", min=0, max=2**31)]
Epochs = Annotated[int | None, _option(_TRAINING, "At most this many.", min=1)]
Profile = Annotated[
    Literal["default", "paper"] | None,
    _option(_PAPER, "paper: the features and network of Azim et al. (2022)."),
]
PaperVariant = Annotated[
    Variant | None,
    _option(_PAPER, f"Default: {PaperProfile.variant}.", "--variant", metavar="NAME"),
]
WordVectors = Annotated[
    Path | None,
    _option(
        _PAPER, f"A fastText .vec, .vec.zip or .bin file. Default: {PaperProfile.word_vectors}."
    ),
]
SentenceEncoder = Annotated[
    str | None,
    _option(_PAPER, f"A name or folder. Default: {PaperProfile.sentence_encoder}."),
]
Classifiers = Annotated[
    list[str] | None,
    _option(_PAPER, "A name or folder, in place of the paper's six. Repeat it.", "--classifier"),
]


def paper_profile(
    profile: str | None,
    variant: Variant | None,
    word_vectors: Path | None,
    sentence_encoder: str | None,
    classifiers: list[str] | None,
) -> PaperProfile | None:
    """Any of the paper's options selects its profile. A worker may start in another folder."""

    def anchored(name: str) -> str:
        return str(Path(name).resolve()) if Path(name).exists() else name

    chosen = any((variant, word_vectors, sentence_encoder, classifiers))
    if chosen and profile == "default":
        raise typer.BadParameter("the paper's options need --profile paper", param_hint="--profile")
    if not (chosen or profile == "paper"):
        return None
    return PaperProfile(
        variant or PaperProfile.variant,
        str(Path(word_vectors or PaperProfile.word_vectors).resolve()),
        anchored(sentence_encoder or PaperProfile.sentence_encoder),
        tuple(map(anchored, classifiers or PaperProfile.classifiers)),
    )
