"""Fine-tunes a sentence encoder on affect and severity together, alone or under a teacher."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.nn import functional
from transformers import BertModel, get_linear_schedule_with_warmup

from models.encoder_torch import embed, has_bfloat16, pad
from models.labels import EMOTION, EMOTIONS, MOOD, SEVERITY, SIGNALS, UNLABELLED
from models.recipe import augment
from models.recipe.corpus import Example
from models.text import Chunker

# Two more heads shape the vector: the seven levels of the C-SSRS, and the rating of the author.
_LEVEL = slice(SIGNALS, SIGNALS + 7)
AUTHOR = slice(_LEVEL.stop, _LEVEL.stop + 3)
_BATCH = 32
_TEMPERATURE = 2
# Their labels say all there is to say, and the teacher takes longer than the student's whole step.
_UNTAUGHT = {"errands", "goemotions", "harmless", "lists", "moments", "reactions", "worries"}

Batch = list[tuple[list[int], Example]]


@dataclass(frozen=True)
class EncoderPlan:
    base: str
    layers: int
    epochs: int
    learning_rate: float
    halvings: int = 0


TEACHER = EncoderPlan("sentence-transformers/all-MiniLM-L12-v2", 12, 2, 2e-4)
STUDENT = EncoderPlan("sentence-transformers/all-MiniLM-L6-v2", 4, 4, 4e-4, halvings=2)
NARROWED = replace(STUDENT, epochs=5, learning_rate=3e-4)  # The student again, once it is pruned.


class Reader(nn.Module):
    """The first layers of a BERT, and heads on the mean of its token vectors."""

    def __init__(self, plan: EncoderPlan) -> None:
        super().__init__()
        # On a CPU, dropout and fused attention together cost two fifths of the speed.
        self.bert = BertModel.from_pretrained(
            plan.base,
            num_hidden_layers=plan.layers,
            add_pooling_layer=False,
            dtype="float32",
            attn_implementation="eager",
            attention_probs_dropout_prob=0,
            hidden_dropout_prob=0,
        )
        self.bert.embeddings.word_embeddings.requires_grad_(False)  # Or seen words drift.
        self._halvings = plan.halvings
        width = self.bert.config.hidden_size
        self.heads = nn.Linear(width, AUTHOR.stop)
        self.projection = nn.Linear(width, width)  # Towards the teacher's vector.

    def forward(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=has_bfloat16(ids.device)):
            vectors = embed(self.bert, ids, mask, self._halvings)
        return vectors, self.heads(vectors)


def fit_encoder(
    reader: Reader,
    teacher: Reader | None,
    chunk: Chunker,
    examples: Sequence[Example],
    plan: EncoderPlan,
    progress: Progress,
) -> None:
    batches = [b for _ in range(plan.epochs) for b in _epoch(examples, chunk, taught=bool(teacher))]
    added = [*reader.heads.parameters(), *reader.projection.parameters()]
    optimiser = torch.optim.AdamW(reader.bert.parameters(), lr=plan.learning_rate, fused=True)
    optimiser.add_param_group({"params": added, "lr": 2e-3})
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 15, len(batches))
    for batch in progress.track(batches, description=f"{plan.layers} layers"):
        chunks = [tokens for tokens, _ in batch]
        length = math.ceil(max(map(len, chunks)) / 8) * 8  # Few shapes, so kernels are reused.
        ids, mask = pad(chunks, len(chunks), length, reader.bert.device)
        vectors, logits = reader(ids, mask)
        loss = _task_loss(logits, [example for _, example in batch])
        rows = [row for row, (_, example) in enumerate(batch) if example.source not in _UNTAUGHT]
        if teacher and rows:
            with torch.no_grad():
                its_vectors, its_logits = teacher(ids[rows], mask[rows])
            likeness = functional.cosine_similarity(reader.projection(vectors[rows]), its_vectors)
            imitation = _imitation_loss(logits[rows], its_logits) + 2 * (1 - likeness).mean()
            loss += 2 * imitation * len(rows) / len(batch)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(reader.bert.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def _task_loss(logits: Tensor, examples: Sequence[Example]) -> Tensor:
    """The sum of the heads' losses, to which a missing label adds nothing."""

    def choice(head: slice, labels: Iterator[int | None]) -> Tensor:
        gold = torch.tensor([UNLABELLED if n is None else n for n in labels], device=logits.device)
        return functional.cross_entropy(
            logits[:, head], gold, ignore_index=UNLABELLED, reduction="none", label_smoothing=0.02
        )

    moods = logits.new_tensor([math.nan if e.mood is None else e.mood for e in examples])
    emotions = logits.new_tensor([e.emotions or [math.nan] * len(EMOTIONS) for e in examples])
    mood = (logits[:, MOOD].tanh() - moods.nan_to_num()).square() * moods.isfinite()
    emotion = emotions.isfinite() * functional.binary_cross_entropy_with_logits(
        logits[:, EMOTION], emotions.nan_to_num(), reduction="none"
    )
    severity = 2 * choice(SEVERITY, (e.severity for e in examples))
    severity += choice(_LEVEL, (e.level for e in examples))
    severity += choice(AUTHOR, (e.author_severity for e in examples)) / 2
    return (4 * mood + emotion.mean(dim=1) + severity).mean()


def _imitation_loss(logits: Tensor, taught: Tensor) -> Tensor:
    def divergence(head: slice) -> Tensor:
        own, other = ((x[:, head] / _TEMPERATURE).log_softmax(1) for x in (logits, taught))
        return functional.kl_div(own, other, reduction="batchmean", log_target=True)

    mood = functional.mse_loss(logits[:, MOOD].tanh(), taught[:, MOOD].tanh())
    choices = 2 * divergence(SEVERITY) + (divergence(_LEVEL) + divergence(AUTHOR)) / 2
    return 4 * mood + _TEMPERATURE**2 * choices


def _epoch(examples: Sequence[Example], chunk: Chunker, taught: bool) -> list[Batch]:
    drawn = augment.epoch(examples, taught)
    pairs = [
        # Any part of a low post is low, but which part of another holds the risk is unknown.
        (random.choice(chunks), e.unrated() if len(chunks) > 1 and e.severity else e)
        for chunks, e in zip(chunk([example.text for example in drawn]), drawn, strict=True)
    ]
    pairs.sort(key=lambda pair: len(pair[0]) * random.uniform(0.8, 1.2))
    batches = [pairs[start : start + _BATCH] for start in range(0, len(pairs), _BATCH)]
    return random.sample(batches, len(batches))
