"""Built-in models, with one module or subpackage per model family, and their shared components."""
