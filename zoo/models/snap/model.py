"""The SNAP model class and its network body."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from zoo.data.events import Events
from zoo.errors import UserError
from zoo.model import Training
from zoo.models.neural.base import NeuralModel
from zoo.models.snap.renderer import STORY_SPACE, StoryRenderer
from zoo.models.snap.tokenization import StoryLoader
from zoo.settings import Choice, Fixed, Range, Space
from zoo.storage import read_json, write_json

SMALL_BACKBONE, PAPER_BACKBONE = "google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-cased"
_BERT_BASE_WIDTH = 768
# On a GPU, a batch grows by its base size for each this many training rows.
_ROWS_PER_BATCH_SCALE = 8000


class Snap(NeuralModel):
    """SNAP (Oved, Shlomov, Zeltyn, Mashkif and Yaeli): a language model fine-tuned on a story per prefix."""

    version = 4
    # A batch has one vector per token, so its matrix products are large even at this width.
    min_bfloat16_width = 128
    space: ClassVar[Space] = {
        **STORY_SPACE,
        "backbone": Fixed(SMALL_BACKBONE),
        "max_tokens": Fixed(256),
        "epochs": Fixed(15),
        "patience": Fixed(3),
        "dropout": Fixed(0.5),
        # Dropout inside the backbone slows each step, and makes the small backbone underfit.
        "backbone_dropout": Fixed(False),
        "weight_decay": Fixed(0.01),
        "warmup_steps": Fixed(300),
        # The rate at BERT-base's width. The property `learning_rate` scales it up for narrower backbones.
        "learning_rate": Range(2e-5, 5e-6, 1e-4, log=True),
        "batch_size": Choice(16, (4, 8, 16, 32)),
        "max_batch_scale": Fixed(4.0),
    }
    requirements = ("torch", "transformers")

    @classmethod
    def named_settings(cls, device: str) -> dict[str, str]:
        # `cuda` is not verified locally, because on a cluster the GPUs belong to the workers.
        has_gpu = device == "cuda" or cls.select_device(device) == "cuda"
        return {"backbone": PAPER_BACKBONE if has_gpu else SMALL_BACKBONE}

    def compute_batch_scale(self, row_count: int) -> float:
        # On a GPU, the time of a step depends on its kernel launches rather than on its batch size.
        scale = min(row_count / _ROWS_PER_BATCH_SCALE, self.settings["max_batch_scale"])
        return max(scale, 1.0) if self.device == "cuda" else 1.0

    def fit_inputs(self, data: Training) -> None:
        self.renderer = StoryRenderer.fit(data, self.settings, self.runtime)
        self._load_config_and_tokenizer(self.settings["backbone"])
        self.uses_pretrained_weights = True
        loader = self.get_loader(data.events)
        assert isinstance(loader, StoryLoader)
        token_ids = [loader.token_ids[index] for index in np.unique(loader.tokenize_rows(data.train_rows))]
        self.trainable_tokens = np.unique(np.concatenate(token_ids)).tolist()

    def _load_config_and_tokenizer(self, source: str | Path) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self.config = AutoConfig.from_pretrained(source)
            self.tokenizer = AutoTokenizer.from_pretrained(source)
        except (OSError, ValueError) as error:
            remedy = "Set backbone to a Hugging Face model ID or a model directory."
            raise UserError(f"Cannot load backbone={source}: {str(error).splitlines()[0]} {remedy}") from None

    @property
    def width(self) -> int:
        return int(self.config.hidden_size)

    @property
    def uses_mixed_precision(self) -> bool:
        # DeBERTa v1 fills its attention mask with a value that overflows bfloat16.
        return self.config.model_type != "deberta" and super().uses_mixed_precision

    @property
    def learning_rate(self) -> float:
        return float(self.settings["learning_rate"] * (_BERT_BASE_WIDTH / self.width) ** 1.5)

    def build_body(self) -> nn.Module:
        # On a CPU, fused attention trains more slowly in bfloat16 than eager attention.
        options = {"dtype": "float32", "attn_implementation": "eager" if self.device == "cpu" else None}
        if self.uses_pretrained_weights:
            backbone = AutoModel.from_pretrained(self.settings["backbone"], **options)
        else:
            backbone = AutoModel.from_config(self.config, **options)
        backbone.train(self.settings["backbone_dropout"])
        return _SnapBody(backbone, self.trainable_tokens, self.settings["dropout"])

    def build_loader(self, events: Events) -> StoryLoader:
        # Some architectures, such as RoBERTa, reserve the first two position embeddings.
        max_positions = getattr(self.config, "max_position_embeddings", 512) - 2
        max_tokens = min(self.settings["max_tokens"], max_positions)
        render_story = self.renderer.build_render_function(events)
        batch_size = round(self.settings["batch_size"] * self.batch_scale)
        return StoryLoader(render_story, len(events), self.tokenizer, max_tokens, batch_size, self.device)

    def save(self, folder: Path) -> None:
        self.renderer.save(folder)
        self.config.save_pretrained(folder / "backbone")
        self.tokenizer.save_pretrained(folder / "backbone")
        write_json(folder / "tokens.json", self.trainable_tokens)
        super().save(folder)

    def load(self, folder: Path) -> None:
        self.renderer, self.trainable_tokens = StoryRenderer.load(folder), read_json(folder / "tokens.json")
        self._load_config_and_tokenizer(folder / "backbone")
        self.uses_pretrained_weights = False
        super().load(folder)


class _SnapBody(nn.Module):
    """The backbone, followed by the paper's dense layer on the first token (the last, for a causal model).

    The embedding table is frozen, and `changes` holds a trainable delta for each token that occurs in
    training. This removes most of a small backbone's parameters from the optimizer.
    """

    def __init__(self, backbone: Any, trainable_tokens: list[int], dropout: float) -> None:
        super().__init__()
        self.backbone, width = backbone, backbone.config.hidden_size
        self.is_causal = backbone.config.model_type not in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        if backbone.config.model_type == "bert":
            backbone.encoder.layer[-1].attention.register_forward_hook(_select_first_token)
        embedding = backbone.get_input_embeddings().requires_grad_(False)
        delta_indices = torch.zeros(embedding.num_embeddings, dtype=torch.int64)
        delta_indices[trainable_tokens] = torch.arange(1, len(trainable_tokens) + 1)
        self.register_buffer("delta_indices", delta_indices, persistent=False)
        self.changes = nn.Embedding(len(trainable_tokens) + 1, embedding.embedding_dim, padding_idx=0)
        nn.init.zeros_(self.changes.weight)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Dropout(dropout))

    def forward(self, token_ids: Tensor, mask: Tensor, story_indices: Tensor) -> Tensor:
        deltas = self.changes(self.delta_indices[token_ids])
        embeddings = self.backbone.get_input_embeddings()(token_ids) + deltas
        hidden = self.backbone(inputs_embeds=embeddings, attention_mask=mask).last_hidden_state
        pooled = hidden[torch.arange(len(mask)), mask.sum(dim=1) - 1] if self.is_causal else hidden[:, 0]
        return self.head(pooled.index_select(0, story_indices))


def _select_first_token(attention: nn.Module, inputs: Any, outputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Drop all tokens but the first after BERT's last attention layer, since they cannot affect the head."""
    return (outputs[0][:, :1], *outputs[1:])
