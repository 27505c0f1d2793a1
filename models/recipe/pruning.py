"""Narrows an encoder's feed-forward blocks, which are two thirds of its arithmetic."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from models.recipe.fit_encoder import Reader


@torch.no_grad()
def narrow(reader: Reader, width: int, chunks: Sequence[list[int]]) -> None:
    """Keep the units whose output varies most on ``chunks``. The others' means join the bias."""
    layers: Any = reader.bert.encoder.layer
    seen: dict[nn.Module, list[Tensor]] = {layer.intermediate: [] for layer in layers}
    hooks = [
        block.register_forward_hook(lambda block, _, units: seen[block].append(units[0].float()))
        for block in seen
    ]
    for chunk in chunks:
        # An even length at each halving, with no padding to count.
        ids = torch.tensor([(chunk * 8)[: max(8, len(chunk) // 8 * 8)]], device=reader.bert.device)
        reader(ids, torch.ones_like(ids, dtype=torch.bool))
    for hook in hooks:
        hook.remove()

    for layer in layers:
        into, out, units = (
            layer.intermediate.dense,
            layer.output.dense,
            torch.cat(seen[layer.intermediate]),
        )
        order = (units.std(0) * out.weight.norm(dim=0)).argsort(descending=True)
        kept, dropped = order[:width], order[width:]
        out.bias += out.weight[:, dropped] @ units.mean(0)[dropped]
        into.weight, into.bias = nn.Parameter(into.weight[kept]), nn.Parameter(into.bias[kept])
        out.weight = nn.Parameter(out.weight[:, kept])
