import ast
import sys

from tests.support import ROOT, run_command
from zoo.registry import BUILT_IN


def test_import_model_class_imports_no_harness_dependency():
    script = (
        "import sys, zoo.inference.predictor, zoo.registry as registry\n"
        f"[registry.import_model_class(name) for name in {list(BUILT_IN)}]\n"
        "print(sorted({'harness', 'optuna', 'pm4py', 'mlflow'} & set(sys.modules)))"
    )
    assert run_command(sys.executable, "-c", script, cwd=ROOT).stdout.strip() == "[]"


def test_predict_request_imports_no_optional_requirement():
    script = (
        "import sys, zoo.inference.responses\nprint(sorted({'harness', 'scipy', 'torch'} & set(sys.modules)))"
    )
    assert run_command(sys.executable, "-c", script, cwd=ROOT).stdout.strip() == "[]"


def test_zoo_imports_own_modules_only_at_module_level():
    """After a bundled model is loaded, `import zoo` resolves to the installed version instead."""
    locations = [
        f"{path}:{node.lineno}"
        for path in (ROOT / "zoo").rglob("*.py")
        if "  from zoo" in (source := path.read_text(encoding="utf-8"))
        for function in ast.walk(ast.parse(source))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "zoo"
    ]
    assert not locations
