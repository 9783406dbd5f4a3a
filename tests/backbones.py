"""Language model backbones for tests. Most tests use a tiny one with random weights, to avoid downloads."""

import atexit
import shutil
import string
import tempfile
from functools import cache

import pytest

VOCABULARY = (
    "the latest activity is before it first came this step case has run for waited nothing no time "
    "receive check credit approve items quality send resource amount"
)


@cache
def build_tiny_backbone(architecture="bert"):
    """Save a randomly initialized one-layer model with its tokenizer, and return the temporary directory."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    directory = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, directory)
    characters = [*string.ascii_lowercase, *string.digits]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", ".", *characters]
    tokens += [*(f"##{character}" for character in characters), *VOCABULARY.split()]
    BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(directory)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, vocab_size=len(tokens), **sizes)
    AutoModel.from_config(config).save_pretrained(directory)
    return directory


def download_backbone(name):
    """Download the Hugging Face model `name` and return `name`. Skip the test if the download fails."""
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {type(error).__name__}")
    return name
