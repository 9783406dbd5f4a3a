"""The `snap` model: feature selection, story templates, story rendering and a fine-tuned language model."""
