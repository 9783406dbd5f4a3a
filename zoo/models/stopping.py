"""Early stopping on the validation loss."""

import math
from dataclasses import dataclass

# A relative loss reduction of at most this value does not reset the counter.
_MIN_RELATIVE_IMPROVEMENT = 0.003


@dataclass
class EarlyStopping:
    """Signals a stop after `patience` consecutive validation checks that reduce the loss by under 0.3%."""

    patience: int
    best_loss: float = math.inf
    best_step: int = 0
    checks_without_progress: int = 0
    reference_loss: float = math.inf

    def improves(self, step: int, loss: float) -> bool:
        """Record the validation `loss` at `step`, and return whether it is the lowest so far."""
        self.checks_without_progress += 1
        if loss < self.reference_loss * (1 - _MIN_RELATIVE_IMPROVEMENT):
            self.reference_loss, self.checks_without_progress = loss, 0
        if is_best := loss < self.best_loss:
            self.best_loss, self.best_step = loss, step
        return is_best

    @property
    def exhausted(self) -> bool:
        """Whether training should stop. Always false if `patience` is 0."""
        return 0 < self.patience <= self.checks_without_progress
