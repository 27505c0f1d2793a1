"""Fine-tunes the first layers of a sentence encoder on affect and severity together."""

import copy
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertModel, get_linear_schedule_with_warmup

from models.bundle import EncoderShape, Weights
from models.encoder_torch import embed, pad, quantise
from models.labels import EMOTION, EMOTIONS, LOW, MOOD, SEVERITY, SIGNALS
from models.recipe.corpus import Example
from models.text import Chunker
from models.timeline_torch import export

# How often an epoch sees each text of a source. The rated and written sets are small.
_SHARES = {"goemotions": 0.4, "forum": 0.5, "supporters": 1, "reactions": 0.5, "cssrs": 4}
_WRITTEN_SHARE = 3
_BATCH = 64


@dataclass(frozen=True)
class EncoderPlan:
    layers: int = 3
    epochs: int = 4
    learning_rate: float = 2e-4
    mood_weight: float = 4
    # Holding the vector near the whole base model's keeps what that knows of unseen wording.
    imitation_weight: float = 4


def fit_encoder(
    base: BertModel,
    chunk: Chunker,
    shape: EncoderShape,
    examples: list[Example],
    plan: EncoderPlan,
    progress: Progress,
) -> tuple[Weights, Weights]:
    """The quantised encoder, and its heads."""
    bert = copy.deepcopy(base)
    bert.encoder.layer = bert.encoder.layer[: plan.layers]
    bert.config.num_hidden_layers = plan.layers
    bert.embeddings.word_embeddings.requires_grad_(False)  # Or seen words drift from unseen ones.
    heads = nn.Linear(shape.width, SIGNALS, device=base.device)
    batches = [batch for _ in range(plan.epochs) for batch in _epoch(examples, chunk)]
    optimiser = torch.optim.AdamW(bert.parameters(), lr=plan.learning_rate, fused=True)
    optimiser.add_param_group({"params": heads.parameters(), "lr": 2e-3})
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 15, len(batches))
    has_bfloat16 = base.device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    base.eval()
    bert.train()
    for batch in progress.track(batches, description="Encoder"):
        chunks = [tokens for tokens, _ in batch]
        ids, mask = pad(chunks, len(chunks), max(map(len, chunks)), base.device)
        with torch.autocast(base.device.type, torch.bfloat16, enabled=bool(has_bfloat16)):
            with torch.no_grad():
                taught = embed(base, ids, mask)
            vectors = embed(bert, ids, mask)
        loss = _task_loss(heads(vectors), [example for _, example in batch], plan)
        loss += plan.imitation_weight * (1 - functional.cosine_similarity(vectors, taught)).mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(bert.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return quantise(bert, shape), export(heads)


def _task_loss(logits: Tensor, examples: list[Example], plan: EncoderPlan) -> Tensor:
    """The sum of the three heads' losses, to which a missing label adds nothing."""
    moods = logits.new_tensor([math.nan if e.mood is None else e.mood for e in examples])
    emotions = logits.new_tensor([e.emotions or [math.nan] * len(EMOTIONS) for e in examples])
    severities = logits.new_tensor([-1 if e.severity is None else e.severity for e in examples])
    mood = (logits[:, MOOD].tanh() - moods.nan_to_num()).square() * moods.isfinite()
    emotion = emotions.isfinite() * functional.binary_cross_entropy_with_logits(
        logits[:, EMOTION], emotions.nan_to_num(), reduction="none"
    )
    severity = functional.cross_entropy(
        logits[:, SEVERITY],
        severities.long(),
        ignore_index=-1,
        reduction="none",
        label_smoothing=0.02,
    )
    return (plan.mood_weight * mood + emotion.mean(dim=1) + 2 * severity).mean()


def _epoch(examples: list[Example], chunk: Chunker) -> list[list[tuple[list[int], Example]]]:
    drawn = [
        example
        for example in examples
        for _ in range(int(_SHARES.get(example.source, _WRITTEN_SHARE) + random.random()))
    ]
    drawn += _buried(drawn)
    pairs = [
        (random.choice(chunks), example)
        for chunks, example in zip(chunk([_retyped(e.text) for e in drawn]), drawn, strict=True)
        # Any part of a low post is low, but which part of a longer one holds the risk is unknown.
        if len(chunks) == 1 or not example.severity
    ]
    pairs.sort(key=lambda pair: len(pair[0]) * random.uniform(0.6, 1.4))
    batches = [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]
    return random.sample(batches, len(batches))


def _buried(examples: list[Example]) -> Iterator[Example]:
    """Texts set among everyday ones, which leaves their severity as it was."""
    filler = [e.text for e in examples if e.source in ("diaries", "everyday")]
    for example in examples:
        if example.source in ("cssrs", "risk", "lookalikes", "everyday") and random.random() < 0.6:
            parts = random.sample(filler, random.randint(1, 4))
            parts.insert(random.choice([len(parts), random.randint(0, len(parts))]), example.text)
            mood = None if example.severity == LOW else -0.6
            yield replace(example, text=" ".join(parts), mood=mood)


def _retyped(text: str) -> str:
    """Now and then without apostrophes or stops, so that neither tells the sources apart."""
    if random.random() < 0.25:
        text = text.replace("'", "").replace("\u2019", "")
    if random.random() < 0.15:
        text = text.replace(".", " ").replace(",", " ")
    return text
