"""Time ppm-zoo against other libraries, each workload in a new process on one core. Run by `make speed`."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from repetitions import build_parser, compute_medians, parse_part_arguments

from harness.logs.catalogue.cards import load_card
from harness.logs.catalogue.download import fetch_file

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
SMALL_LOGS = ("bpic13-closed", "env-permit", "sepsis", "helpdesk")
Metrics = dict[str, float]
Comparison = tuple[str, str, Metrics, Metrics]


def _run_workload(python: Path | str, script: str, *arguments: object, cache: str | None = None) -> Metrics:
    """Run `script` pinned to one core, and return its metrics. Without `cache`, the log cache is empty."""
    with tempfile.TemporaryDirectory() as empty_cache:
        process = subprocess.run(
            [python, SCRIPT_DIRECTORY / script, *map(str, arguments)],
            env=os.environ | {"PPM_ZOO_CACHE": cache or empty_cache},
            preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]),
            capture_output=True,
            text=True,
        )
    if process.returncode:
        raise SystemExit(process.stderr)
    return json.loads(process.stdout.splitlines()[-1])


def run_zoo(*arguments: object, cache: str | None = None) -> Metrics:
    return _run_workload(sys.executable, "zoo_workloads.py", *arguments, cache=cache)


def run_peer(name: str, *arguments: object) -> Metrics:
    python = SCRIPT_DIRECTORY.parents[1] / f".venv-{name}/bin/python"
    return _run_workload(python, "peer_workloads.py", *arguments)


def _decompress_log(name: str, directory: Path) -> Path:
    """Write the uncompressed XES file, which skpm requires. ppm-zoo's timing includes decompression."""
    source, path = load_card(name).source, directory / f"{name}.xes"
    assert source
    path.write_bytes(gzip.decompress(fetch_file(source).read_bytes()))
    return path


def compare_reading(directory: Path, readers: Sequence[str]) -> Iterator[Comparison]:
    for name in ("bpic12", "traffic-fines"):
        path, cache = _decompress_log(name, directory), tempfile.mkdtemp(dir=directory)
        reader_metrics = {reader: run_peer(reader, f"{reader}_read", path) for reader in readers}
        cold_read, cached_read = (run_zoo("read", name, cache=cache) for _ in range(2))
        for reader, metrics in reader_metrics.items():
            yield f"first read of {name}", reader, metrics, cold_read
        if "rustxes" in reader_metrics:
            yield f"later read of {name}", "rustxes", reader_metrics["rustxes"], cached_read


def compare_features(directory: Path) -> Iterator[Comparison]:
    peer_metrics = run_peer("skpm", "skpm_features", _decompress_log("bpic12", directory))
    yield "time and count features of bpic12", "skpm", peer_metrics, run_zoo("features", "bpic12")


def _export_splits(name: str, directory: Path) -> Path:
    run_zoo("export", name, directory / f"{name}.csv")
    return directory / f"{name}.csv"


def compare_pipeline(directory: Path) -> Iterator[Comparison]:
    for name in ("helpdesk", "bpic12"):
        paths = _decompress_log(name, directory), _export_splits(name, directory)
        peer_metrics = run_peer("skpm", "skpm_pipeline", *paths)
        yield f"file to scores, {name}", "skpm", peer_metrics, run_zoo("pipeline", name)


def compare_training(directory: Path) -> Iterator[Comparison]:
    for name in ("helpdesk", "sepsis"):
        peer_metrics = run_peer("processtransformer", "processtransformer", _export_splits(name, directory))
        zoo_metrics = run_zoo("transformer", name, peer_metrics["accuracy"] - 1e-6)
        yield f"training to equal accuracy, {name}", "ProcessTransformer", peer_metrics, zoo_metrics


def compare_automl(directory: Path, logs: Sequence[str], time_limit: int) -> Iterator[Comparison]:
    for name in logs:
        run_zoo("export_features", name, directory / f"{name}.parquet")
        peer_metrics = run_peer("autogluon", "autogluon", directory / f"{name}.parquet", time_limit)
        yield f"`auto` for the next activity, {name}", "AutoGluon", peer_metrics, run_zoo("auto", name)


def _format_metrics(metrics: Metrics) -> str:
    accuracy = f", accuracy {metrics['accuracy']:.4f}" if "accuracy" in metrics else ""
    return f"{metrics['seconds']:.3g} s, {metrics['megabytes']:.0f} MB{accuracy}"


if __name__ == "__main__":
    parser = build_parser(__doc__)
    parser.add_argument("--log", action="append", help="log for AutoGluon (default: four small logs)")
    parser.add_argument("--limit", type=int, default=120, help="AutoGluon's time limit in seconds")
    part_names = ["read", "rustxes", "features", "pipeline", "training", "autogluon"]
    arguments = parse_part_arguments(parser, part_names)
    parts: dict[str, Callable[[Path], Iterator[Comparison]]] = {
        "read": partial(compare_reading, readers=["pm4py", "skpm"]),
        "rustxes": partial(compare_reading, readers=["rustxes"]),
        "features": compare_features,
        "pipeline": compare_pipeline,
        "training": compare_training,
        "autogluon": partial(compare_automl, logs=arguments.log or SMALL_LOGS, time_limit=arguments.limit),
    }

    print("| Work | Peer | Theirs | Ours | Ratio |\n|---|---|---|---|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for part in arguments.parts:
            # Runs are interleaved, so that changes in machine load affect both libraries.
            for rows in zip(*(parts[part](Path(directory)) for _ in range(arguments.runs)), strict=True):
                descriptions, peer_names, peer_runs, zoo_runs = zip(*rows, strict=True)
                medians = compute_medians(peer_runs), compute_medians(zoo_runs)
                speedup = medians[0]["seconds"] / medians[1]["seconds"]
                cells = [descriptions[0], peer_names[0], *map(_format_metrics, medians), f"{speedup:.3g}x"]
                print(f"| {' | '.join(cells)} |", flush=True)
