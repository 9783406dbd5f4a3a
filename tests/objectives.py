"""Synthetic objectives for Optuna studies. Worker processes import them."""

import os
import signal
import time

from harness.fitting.tuning.search import Search
from harness.fitting.tuning.study import Study
from zoo.settings import Choice, Fixed, Range

SPACE = {"x": Range(0.9, 0.0, 1.0), "n": Range(2, 1, 5), "kind": Choice("a", ("a", "b")), "fixed": Fixed(7)}


def create_study(directory, objective, space=SPACE, seed=0, portfolio=()):
    return Study(directory, "test", Search(space, seed, portfolio), objective)


def list_calls(directory):
    """Return the trial directory's name for each call of `evaluate_quadratic`, in order."""
    return (directory / "calls.txt").read_text().split()


def evaluate_quadratic(settings, on_step, directory):
    """Report 8 steps of a loss that is minimal at x = 0.3."""
    with (directory.parent / "calls.txt").open("a") as stream:
        print(directory.name, file=stream)
    loss = (settings["x"] - 0.3) ** 2
    for step in range(8):
        on_step(step, loss + 1 / (step + 1))
    return loss, {"task": -loss}


def kill_process_in_third_trial(settings, on_step, directory):
    if directory.name == "trial2":
        on_step(0, 1.0)
        os.kill(os.getpid(), signal.SIGKILL)
    return evaluate_quadratic(settings, on_step, directory)


def wait_for_second_trial(settings, on_step, directory):
    """Return only when two trials have started, with the process id as the score."""
    directory.mkdir()
    deadline = time.monotonic() + 120
    while len(list(directory.parent.glob("trial*"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return settings["x"], {"pid": os.getpid()}
