"""The base class of the PyTorch models: the epoch loop, early stopping per target, checkpoints and saving."""

import time
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from zoo.data.events import Array, Events
from zoo.devices import resolve_device
from zoo.files import write_atomically
from zoo.model import Kind, Model, Runtime, Target, Training
from zoo.models.neural.network import BatchLoader, Network, compute_head_outputs
from zoo.models.neural.optimizers import AdamW, Optimizer
from zoo.models.neural.trainer import LONG_EPOCH_SECONDS, LossFunction, Trainer, build_loss_function
from zoo.models.stopping import EarlyStopping
from zoo.models.target_scale import TargetScaler
from zoo.storage import read_json, write_json

# From this hidden width on, matrix multiplication dominates the run time.
_MIN_COMPUTE_BOUND_WIDTH = 256
# More threads slow down a network below that width.
_MAX_NARROW_NETWORK_THREADS = 4
# A warm start trains for this fraction of the source model's best epoch count.
_WARM_START_EPOCH_FRACTION = 0.25
_MIN_WARM_START_EPOCHS, _WARM_START_WARMUP_STEPS = 2, 10


class NeuralModel(Model):
    """Base class of the PyTorch models, which have a shared body and one linear head per target.

    Training reads the settings `width`, `learning_rate`, `weight_decay`, `epochs`, `patience` and optionally
    `warmup_steps`, `average_weights` and `plateau_epochs` (the learning rate halves after that many epochs
    without progress). Validation uses a moving average of the weights, which has a lower variance. Targets
    reach their minimum loss at different epochs, so each target uses the network of its own best epoch.
    """

    multi_head = True
    requirements: ClassVar[tuple[str, ...]] = ("torch",)
    #: The minimum width at which bfloat16 is faster than float32 on a CPU, including the casts.
    min_bfloat16_width: ClassVar[int] = _MIN_COMPUTE_BOUND_WIDTH
    #: Whether Muon updates the body's matrices, each of which must have a side of size `width`.
    uses_muon: ClassVar[bool] = False
    #: The transformation of regression labels.
    scaler_type: ClassVar[type[TargetScaler]] = TargetScaler
    #: The size of a training batch relative to the base size. `fit` sets it.
    batch_scale = 1.0
    #: The model that provides the initial weights. It is set only during `warm_start`.
    _warm_start_source: NeuralModel | None = None

    @abstractmethod
    def fit_inputs(self, data: Training) -> None:
        """Fit the preprocessing that `build_body` and `build_loader` require, such as vocabularies."""

    @abstractmethod
    def build_body(self) -> nn.Module:
        """Build the module that maps `Batch.inputs` to hidden vectors of shape (n_rows, width)."""

    @abstractmethod
    def build_loader(self, events: Events) -> BatchLoader:
        """Build the batch loader for `events`, with its tensors on the model's device."""

    def build_optimizer(self, weights: list[Tensor]) -> Optimizer:
        """Build the optimizer of `weights`, which are those that Muon does not update."""
        return AdamW(weights, self.batch_scale)

    def compute_batch_scale(self, row_count: int) -> float:
        """Compute `batch_scale` for `row_count` training rows. The loader must apply it."""
        return 1.0

    @property
    def width(self) -> int:
        """The size of the body's output vectors."""
        return int(self.settings["width"])

    @property
    def uses_mixed_precision(self) -> bool:
        """Whether training runs under bfloat16 autocast on the model's device."""
        if self.device == "cuda":
            return bool(torch.cuda.is_bf16_supported(False))
        return self.width >= self.min_bfloat16_width and torch.cpu._is_avx512_bf16_supported()

    @property
    def learning_rate(self) -> float:
        """The learning rate after the warmup, for batches of the base size."""
        return float(self.settings["learning_rate"])

    @staticmethod
    def select_device(device: str) -> str:
        """Resolve the requested `device` (`auto`, `cpu` or `cuda`) to one that PyTorch can use."""
        return resolve_device(device, "PyTorch", torch.backends.cuda.is_built(), _probe_gpu)

    def get_loader(self, events: Events) -> BatchLoader:
        """Return the result of `build_loader`, memoized on `events`."""
        return events.remember("batch loader", self, lambda: self.build_loader(events))

    def _set_thread_count(self) -> None:
        is_wide, thread_count = self.width >= _MIN_COMPUTE_BOUND_WIDTH, self.runtime.threads
        torch.set_num_threads(thread_count if is_wide else min(thread_count, _MAX_NARROW_NETWORK_THREADS))

    def _build_network(self) -> Network:
        return Network(self.build_body(), self.width, list(self.output_sizes.values())).to(self.device)

    def fit(self, data: Training) -> None:
        self.device = self.select_device(self.runtime.device)
        self.batch_scale = self.compute_batch_scale(len(data.train_rows))
        self.fit_inputs(data)
        self._set_thread_count()
        regression_labels = [labels for labels in data.labels if labels.target.kind is Kind.NUMBER]
        linear_limit = self.settings.get("linear_up_to", 1.0)
        self.scalers = {
            labels.target.name: self.scaler_type.fit(labels.train, linear_limit)
            for labels in regression_labels
        }
        targets = [labels.target for labels in data.labels]
        self.output_sizes = {target.name: len(target.classes or target.knots) or 1 for target in targets}
        self._train_networks(*self._prepare_training(data))

    def warm_start(self, data: Training, runtime: Runtime) -> Self:
        """Return a new model that starts from this model's weights and is fine-tuned on `data`.

        It trains for a quarter of this model's best epoch count, and for at least 2 epochs.
        """
        epochs = max(round(self.best_epoch_count * _WARM_START_EPOCH_FRACTION), _MIN_WARM_START_EPOCHS)
        overrides = {"epochs": epochs, "patience": 0, "warmup_steps": _WARM_START_WARMUP_STEPS}
        model = type(self)(self.settings | overrides, runtime)
        model._warm_start_source = self
        model.fit(data)
        model._warm_start_source = None
        return model

    def transfer_weights(self, network: Network, source: NeuralModel, events: Events) -> None:
        """Copy the weights of `source.latest_network` to `network`."""
        network.load_state_dict(source.latest_network.state_dict())

    def _prepare_training(self, data: Training) -> tuple[Training, BatchLoader, list[LossFunction]]:
        """Return `data` with the row indices that the loader uses, the loader, and each head's loss."""
        row_count, scalers = len(data.events), self.scalers
        losses = [
            build_loss_function(labels.train, row_count, scalers.get(labels.target.name), self.device)
            for labels in data.labels
        ]
        return data, self.get_loader(data.events), losses

    def _train_networks(self, data: Training, loader: BatchLoader, losses: list[LossFunction]) -> None:
        """Train until early stopping, and store the network of each target's best epoch in `networks`."""
        self.networks: dict[str, Network] = {}
        params, seed = self.settings | {"learning_rate": self.learning_rate}, self.runtime.seed
        torch.manual_seed(seed)
        network = self._build_network()
        if self._warm_start_source:
            self.transfer_weights(network, self._warm_start_source, data.events)
        options = self.uses_mixed_precision, self.batch_scale, self.uses_muon, self.build_optimizer
        trainer = Trainer(network, loader, data.train_rows, losses, params, seed, *options)
        valid_rows = np.unique(np.concatenate([labels.valid.rows for labels in data.labels]))
        stopping, *trackers = (EarlyStopping(self.settings["patience"]) for _ in range(len(data.labels) + 1))
        for epoch, (network, outputs) in enumerate(self._iter_epochs(trainer, valid_rows)):
            for labels, tracker, output in zip(data.labels, trackers, outputs, strict=True):
                valid_output = output[np.searchsorted(valid_rows, labels.valid.rows)]
                loss = labels.loss(self._decode_output(labels.target, valid_output))
                if tracker.improves(epoch, loss) or not tracker.patience:
                    self.networks[labels.target.name] = self.latest_network = network
                    self.best_epoch_count = epoch + 1
            stopping.improves(epoch, float(np.mean([tracker.best_loss for tracker in trackers])))
            if not data.report(epoch, stopping.best_loss) or stopping.exhausted:
                break
            plateau_epochs, stalled_epochs = params.get("plateau_epochs"), stopping.checks_without_progress
            if plateau_epochs and stalled_epochs and stalled_epochs % plateau_epochs == 0:
                trainer.schedule_factor /= 2

    def _iter_epochs(self, trainer: Trainer, valid_rows: Array) -> Iterator[tuple[Network, list[Tensor]]]:
        """Yield each epoch's averaged network and its head outputs for `valid_rows`.

        Epochs that have a checkpoint in `runtime.scratch` are loaded, and the others are trained. Checkpoints
        are written only if the first epoch takes at least `LONG_EPOCH_SECONDS`.
        """
        directory, completed_epochs = self.runtime.scratch, 0
        if directory and (directory / "latest.pt").exists():
            progress = torch.load(directory / "latest.pt", map_location="cpu")
            completed_epochs = progress["epochs"]
            for epoch in range(completed_epochs):
                checkpoint = torch.load(directory / f"epoch{epoch}.pt", map_location="cpu")
                network = trainer.build_averaged_network()
                network.load_state_dict(checkpoint["network"])
                yield network, checkpoint["outputs"]
            trainer.restore_state(progress["trainer"])
        valid_batches = list(trainer.loader.iter_batches(valid_rows))
        for epoch in range(completed_epochs, self.settings["epochs"]):
            start_time = time.perf_counter()
            network = trainer.train_epoch()
            outputs = trainer.compute_outputs(network, valid_batches)
            if epoch == 0 and time.perf_counter() - start_time < LONG_EPOCH_SECONDS:
                directory = None
            if directory:
                directory.mkdir(parents=True, exist_ok=True)
                checkpoint = {"network": network.state_dict(), "outputs": outputs}
                torch.save(checkpoint, directory / f"epoch{epoch}.pt")
                with write_atomically(directory / "latest.pt") as temporary_path:
                    torch.save({"trainer": trainer.get_state(), "epochs": epoch + 1}, temporary_path)
            yield network, outputs

    def _decode_output(self, target: Target, output: Tensor) -> Array:
        """Convert a head's output to class probabilities, or to values in the unit of the labels."""
        if target.kind is Kind.CLASS:
            return output.double().softmax(dim=1).numpy()
        return self.scalers[target.name].inverse_transform(output[:, 0].numpy())

    def predict(self, events: Events, rows: Array, target: Target) -> Array:
        outputs = compute_head_outputs(self.networks[target.name], self.get_loader(events).iter_batches(rows))
        return self._decode_output(target, outputs[list(self.output_sizes).index(target.name)])

    def save(self, folder: Path) -> None:
        unique_networks = list(dict.fromkeys(self.networks.values()))
        for index, network in enumerate(unique_networks):
            weights = {name: tensor.cpu().clone() for name, tensor in network.state_dict().items()}
            save_file(weights, folder / f"network{index}.safetensors")
        scalers = {name: scaler.to_dict() for name, scaler in self.scalers.items()}
        indices = {name: unique_networks.index(network) for name, network in self.networks.items()}
        heads = {"outputs": self.output_sizes, "scales": scalers, "networks": indices}
        warm_start = {"latest": unique_networks.index(self.latest_network), "epochs": self.best_epoch_count}
        write_json(folder / "heads.json", heads | warm_start)

    def load(self, folder: Path) -> None:
        self.device = self.select_device(self.runtime.device)
        self._set_thread_count()
        heads = read_json(folder / "heads.json")
        self.output_sizes = heads["outputs"]
        self.scalers = {name: self.scaler_type.from_dict(state) for name, state in heads["scales"].items()}
        network_by_index = {index: self._build_network().eval() for index in set(heads["networks"].values())}
        for index, network in network_by_index.items():
            network.load_state_dict(load_file(folder / f"network{index}.safetensors"))
        self.networks = {name: network_by_index[index] for name, index in heads["networks"].items()}
        # Only `warm_start` reads these. Formats 1 to 3 lack them.
        self.latest_network = network_by_index[heads.get("latest", 0)]
        self.best_epoch_count = heads.get("epochs", 0)


def _probe_gpu() -> None:
    """Multiply two matrices on the GPU, which raises if PyTorch has no kernels for its architecture.

    `torch.cuda.is_available` is true for such a GPU, so it is not a sufficient check.
    """
    ones = torch.ones(2, 2, device="cuda")
    (ones @ ones).sum().item()
