"""Load a packaged model from its directory, using the installed `zoo`."""

import os
import sys
from pathlib import Path

from harness.common.cores import count_allowed_cores
from harness.packaging.model_loader import BUNDLE_DIRECTORY_NAME, find_packages, isolate_imports
from zoo.errors import UserError
from zoo.inference.predictor import Predictor
from zoo.model import Runtime
from zoo.storage import ModelCodeError


def load_packaged_predictor(model_directory: Path) -> Predictor:
    """Load the predictor in `model_directory`. A plugin's bundled code is used if no matching version is
    installed.
    """
    if not (predictor_directory := model_directory / "data" / "predictor").is_dir():
        raise UserError(f"{model_directory} is not a ppm-zoo model: it has no data/predictor directory.")
    for path in predictor_directory.rglob("*"):
        if not os.access(path, os.R_OK):
            raise UserError(f"No read permission for {path}. Ask its owner to grant it with chmod.")
    if not (bundle := model_directory / "code" / BUNDLE_DIRECTORY_NAME).is_dir():
        bundle = bundle.parent  # Formats 1 and 2 store their packages directly in `code`.
    runtime = Runtime(threads=count_allowed_cores())
    # A plugin model bundles its code. The installed plugin takes precedence if it has the same version.
    sys.path.append(str(bundle))
    try:
        return Predictor.load(predictor_directory, runtime)
    except ModelCodeError:
        with isolate_imports(bundle, find_packages(bundle).keys() - {"zoo"}):
            return Predictor.load(predictor_directory, runtime)
    finally:
        sys.path.remove(str(bundle))
