"""Time one epoch of `snap` against a transformers loop with the same backbone, stories and batch size.

Usage: snap_epoch.py LOG [SETTINGS], such as `snap_epoch.py env-permit batch_size=8`.
"""

import sys
import time
from dataclasses import replace

import joblib
import numpy as np
import torch
from transformers import AutoModelForSequenceClassification

from harness.fitting.model_spec import ModelSpec
from harness.fitting.training_data import build_first_fold_data
from harness.logs.log import open_log
from harness.problems.problem import Problem
from harness.problems.protocols import find_protocol
from harness.problems.tasks.task import find_task
from zoo.model import Runtime, Training
from zoo.models.snap.model import Snap
from zoo.settings import get_defaults


def time_reference_epoch(snap: Snap, data: Training) -> float:
    """Return the seconds for one epoch of shuffled, padded batches plus validation, excluding
    tokenization.
    """
    labels, batch_size = data.only, snap.settings["batch_size"]
    render_story = snap.renderer.build_render_function(data.events)
    backbone, class_count = snap.settings["backbone"], len(labels.target.classes)
    model = AutoModelForSequenceClassification.from_pretrained(backbone, num_labels=class_count)
    model.to(snap.device).train()
    optimiser = torch.optim.AdamW(model.parameters(), snap.learning_rate, fused=True)

    def tokenize_batch(rows: np.ndarray) -> dict[str, torch.Tensor]:
        stories = [render_story(row, 0) for row in rows]
        return dict(snap.tokenizer(stories, padding=True, return_tensors="pt").to(snap.device))

    order = np.random.default_rng(0).permutation(len(labels.train.rows))
    batch_indices = np.split(order, range(batch_size, len(order), batch_size))
    train_batches = [
        tokenize_batch(labels.train.rows[indices])
        | {"labels": torch.tensor(labels.train.values[indices], device=snap.device)}
        for indices in batch_indices
    ]
    valid_rows = np.split(labels.valid.rows, range(64, len(labels.valid.rows), 64))
    valid_batches = [tokenize_batch(rows) for rows in valid_rows]
    start_time = time.perf_counter()
    for batch in train_batches:
        model(**batch).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    with torch.inference_mode():
        for batch in valid_batches:
            model.eval()(**batch).logits.cpu()
    return time.perf_counter() - start_time


def main(log_name: str, settings: str = "") -> None:
    problem = Problem.from_task(open_log(log_name), find_task("next-activity"), find_protocol("cv5"))
    epoch_end_times = []

    def record_epoch_end(step: int, loss: float) -> bool:
        epoch_end_times.append(time.perf_counter())
        return step == 0

    data = replace(build_first_fold_data(problem)[0], report=record_epoch_end)
    spec = ModelSpec.from_text(f"snap:{settings}".rstrip(":"), "auto")
    snap = Snap(get_defaults(spec.space), Runtime(device="auto", threads=joblib.cpu_count()))
    snap.fit(data)
    snap_seconds = epoch_end_times[1] - epoch_end_times[0]
    reference_seconds = time_reference_epoch(snap, data)
    timings = f"reference {reference_seconds:.1f} s, snap {snap_seconds:.1f} s"
    print(f"{log_name}, {spec.name}, {snap.device}: {timings} ({reference_seconds / snap_seconds:.2f}x)")


if __name__ == "__main__":
    main(*sys.argv[1:])
