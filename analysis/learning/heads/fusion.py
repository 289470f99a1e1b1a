"""The fusion head: projections of a picture's vectors and of its text's, and their elementwise product.

The product lets a picture change what a caption means. A meme weighs one over the root of its class's size:
weighing all classes alike made a very rare one be answered too often.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .fitting import Problem
from .mlp import dropout, seed_torch
from .network import Fit, Network

RATE_TIMES_WIDTH = 0.1
"""Adam moves every weight about as far, so by default a layer learns at this rate, over the width of its input."""
_LEAST_STEPS_AN_EPOCH = 20


def fit_fusion(problem: Problem) -> Fit[Network]:
    """Keeps the epoch with the least loss on the validation memes."""
    head = problem.head
    device = head.device
    train = problem.train
    validation = problem.validation
    seed_torch(head.seed, head.device)
    sides = _sides(problem)
    width = head.setting("width")
    projections = nn.ModuleList([nn.Linear(int(side.sum()), width) for side in sides]).to(device)
    output = nn.Linear(3 * width, train.classes).to(device)
    layers = [*projections, output]
    rate = head.setting("learning_rate")
    rates = [{"params": layer.parameters(), "lr": rate or RATE_TIMES_WIDTH / layer.in_features} for layer in layers]
    optimizer = torch.optim.AdamW(rates, weight_decay=head.setting("weight_decay"), fused=True)
    passes = math.ceil(_LEAST_STEPS_AN_EPOCH * head.batch_size / len(train.x))  # a small set needs as many steps
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, head.epochs)

    x = [torch.tensor(train.x[:, side], device=device) for side in sides]
    y = torch.tensor(train.label, device=device)
    held_out_x = [torch.tensor(validation.x[:, side], device=device) for side in sides]
    held_out_y = torch.tensor(validation.label, device=device)
    class_weights = torch.bincount(y, minlength=train.classes).clamp(min=1).rsqrt()

    def network(inputs: list[Tensor], training: bool) -> Tensor:
        input_dropout = head.setting("input_dropout") if training else 0
        picture = projections[0](dropout(inputs[0], input_dropout))
        text = projections[1](dropout(inputs[1], input_dropout))
        fused = torch.cat([picture, text, picture * text], 1)
        return torch.as_tensor(output(dropout(fused, head.setting("dropout") if training else 0)))

    least_loss = math.inf
    best = None
    for epoch in range(1, head.epochs + 1):
        for batch in (torch.randperm(passes * len(y)) % len(y)).to(device).split(head.batch_size):
            optimizer.zero_grad()
            F.cross_entropy(network([each[batch] for each in x], True), y[batch], class_weights).backward()
            optimizer.step()
        schedule.step()
        with torch.no_grad():
            logits = network(held_out_x, False)
            loss = float(F.cross_entropy(logits, held_out_y, class_weights))
            accuracy = float((logits.argmax(dim=1) == held_out_y).float().mean())
        if best is None or loss < least_loss:
            least_loss = loss
            best = Fit(_as_arrays(layers, sides), accuracy, {"epoch": epoch})
    assert best is not None  # there is an epoch at least
    return best


def _sides(problem: Problem) -> list[np.ndarray]:
    """Flags the columns of the picture, then those of the text. With only one kind, both projections get them all."""
    is_picture = np.repeat(problem.pictures or [False] * len(problem.widths), problem.widths)
    return [is_picture, ~is_picture] if 0 < is_picture.sum() < len(is_picture) else [np.ones_like(is_picture)] * 2


def _as_arrays(layers: list[nn.Linear], sides: list[np.ndarray]) -> Network:
    arrays = [[each.numpy(force=True).T.copy() for each in layer.parameters()] for layer in layers]
    projections = arrays[:-1]
    weight, bias = arrays[-1]
    both = np.zeros((len(sides[0]), 2, layers[0].out_features), np.float32)
    for place, (side, (own, _)) in enumerate(zip(sides, projections, strict=True)):
        both[side, place] = own
    if len(bias) == 2:  # two classes have one logit
        weight = np.diff(weight)
        bias = np.diff(bias)
    first = both.reshape(len(both), -1), np.concatenate([own for _, own in projections])
    return Network([first, (weight, bias)], fuses=True)
