"""The paper's MLP, trained on a CPU or a GPU."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from .calibration import log_loss
from .fitting import Problem
from .network import Fit, Network


def seed_torch(seed: int, device: str) -> None:
    """Seeds only what a fit on this device draws from. `torch.manual_seed` would also reseed a notebook's GPUs."""
    torch.default_generator.manual_seed(seed)
    if device == "cuda":
        torch.cuda.manual_seed(seed)


def dropout(x: Tensor, share: float) -> Tensor:
    """Drops this share of the values. On a CPU, `F.dropout` draws its mask more slowly: for a half, four times."""
    if share == 0.5:
        return x * (2 * torch.randint(2, x.shape, dtype=torch.uint8, device=x.device))
    return x * (torch.rand_like(x, dtype=torch.float32) >= share) / (1 - share) if share else x


def fit_mlp(problem: Problem) -> Fit[Network]:
    """Keeps the epoch with the least validation loss or, as in the paper, the first with the best accuracy.

    With `bfloat16`, only the products of training use it. Weights, updates and predictions stay in float32.
    """
    head = problem.head
    device = head.device
    train = problem.train
    validation = problem.validation
    is_binary = train.classes == 2
    seed_torch(head.seed, device)
    width = head.setting("width")
    hidden = [nn.Linear(inputs, width) for inputs in (train.x.shape[1], width)]
    layers = nn.ModuleList([*hidden, nn.Linear(width, 1 if is_binary else train.classes)]).to(device)
    on_gpu = device == "cuda"
    optimizer = torch.optim.Adam(
        layers.parameters(),
        head.setting("learning_rate"),
        weight_decay=head.setting("weight_decay"),
        fused=True,
        capturable=on_gpu,
    )
    targets = train.label if is_binary else np.eye(train.classes)[train.label]
    loss = nn.functional.binary_cross_entropy_with_logits if is_binary else nn.functional.cross_entropy
    x = torch.tensor(train.x, dtype=torch.float32, device=device)
    y = torch.tensor(targets, dtype=torch.float32, device=device)
    validation_x = torch.tensor(validation.x, dtype=torch.float32, device=device)

    def network(x: Tensor, training: bool = False) -> Tensor:
        for layer in hidden:
            x = layer(x).relu()
            if training:
                x = dropout(x, head.setting("dropout"))
        return torch.squeeze(layers[-1](x), 1)

    def learn(batch: Tensor) -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=head.bfloat16):
            logits = network(x[batch], training=True)
        loss(logits.float(), y[batch]).backward()
        optimizer.step()

    step = _replayed(learn) if on_gpu else learn
    best_merit = -math.inf
    best_accuracy = 0.0
    best_epoch = 0
    best_weights: list[Tensor] = []
    # Weight decay drives idle weights into denormal numbers, which CPUs are many times slower on.
    torch.set_flush_denormal(True)
    try:
        for epoch in range(1, head.epochs + 1):
            for batch in torch.randperm(len(x)).to(device).split(head.batch_size):
                step(batch)
            with torch.no_grad():
                logits = network(validation_x).cpu().numpy()
                accuracy = float(np.mean((logits >= 0 if is_binary else logits.argmax(axis=1)) == validation.label))
                merit = accuracy if head.tunes_by_accuracy else -log_loss(logits, validation.label)
                if merit > best_merit or not best_weights:
                    best_merit = merit
                    best_accuracy = accuracy
                    best_epoch = epoch
                    best_weights = [each.clone() for each in layers.parameters()]
    finally:
        torch.set_flush_denormal(False)
    arrays = [each.cpu().numpy().T for each in best_weights]
    return Fit(Network(list(zip(arrays[::2], arrays[1::2], strict=True))), best_accuracy, {"epoch": best_epoch})


def _replayed(step: Callable[[Tensor], None]) -> Callable[[Tensor], None]:
    """Records a step as a CUDA graph per batch size: launching its small kernels takes longer than running them."""
    recorded: dict[int, tuple[torch.cuda.CUDAGraph, Tensor]] = {}

    def replay(batch: Tensor) -> None:
        if len(batch) in recorded:
            graph, recorded_batch = recorded[len(batch)]
            recorded_batch.copy_(batch)
            graph.replay()
            return
        step(batch)  # recording runs nothing, and needs the optimiser's state to exist
        graph = torch.cuda.CUDAGraph()
        recorded_batch = batch.clone()
        recorded[len(batch)] = (graph, recorded_batch)
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            step(recorded_batch)

    return replay
