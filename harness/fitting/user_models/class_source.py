"""Builds the source of a module for a class that cannot be imported, such as one defined in a notebook.

Importing the script itself would run it again, and a saved model contains source code instead of a pickle.
"""

import ast
import builtins
import inspect
import symtable
import sys
from collections.abc import Iterator
from contextlib import suppress
from textwrap import dedent
from typing import Any

from zoo.errors import UserError

_REMEDY = "Move the class to a .py file, and pass its path"


def is_importable(definition: Any) -> bool:
    """Return whether another process can import the class or function `definition` by its name."""
    module = sys.modules.get(getattr(definition, "__module__", None) or "__main__")
    if module is None or module is sys.modules["__main__"]:
        return False
    return getattr(module, getattr(definition, "__name__", ""), None) is definition


def build_module_source(model_class: type) -> str:
    """Return the source of `model_class`, after the imports, definitions and constants that it refers to."""
    namespace = vars(sys.modules[model_class.__module__])
    statements: list[str] = []
    visited_names = {model_class.__name__, "__name__"}

    def add_definition(definition: Any) -> None:
        source = _read_definition(definition)
        names = sorted(set(_iter_global_names(symtable.symtable(source, "<model>", "exec"))))
        for name in names:
            if name not in visited_names and (name in namespace or name not in vars(builtins)):
                visited_names.add(name)
                add_global(name)
        # `import package.module` binds only the name `package`.
        statements.extend(f"import {path}" for path in _list_submodule_paths(source, namespace))
        statements.append(source)

    def add_global(name: str) -> None:
        value = namespace.get(name)
        if inspect.ismodule(value):
            statements.append(_format_module_import(name, value.__name__))
        elif is_importable(value):
            statements.append(f"from {value.__module__} import {value.__name__} as {name}")  # type: ignore[union-attr]
        elif (inspect.isclass(value) or inspect.isfunction(value)) and value.__name__ == name:
            add_definition(value)
        elif name in namespace and _is_literal(value):
            statements.append(f"{name} = {value!r}")
        else:
            raise UserError(
                f"The class {model_class.__name__} uses the variable {name!r}, which is not a global import, "
                f"class, function or literal. {_REMEDY}."
            )

    add_definition(model_class)
    return "\n\n".join(statements) + "\n"


def _format_module_import(name: str, module_name: str) -> str:
    return f"import {module_name}" if name == module_name else f"import {module_name} as {name}"


def _list_submodule_paths(source: str, namespace: dict[str, Any]) -> list[str]:
    """List the attribute chains in `source` that name a submodule of a module in `namespace`."""
    paths = {ast.unparse(node) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)}
    packages = {name for name, value in namespace.items() if value is sys.modules.get(name)}
    return sorted(path for path in paths if path in sys.modules and path.partition(".")[0] in packages)


def _read_definition(definition: Any) -> str:
    """Read the source of a class or function. In a notebook, only a method knows the class's cell."""
    try:
        if not inspect.isclass(definition):
            return dedent(inspect.getsource(definition))
        prefix = f"{definition.__qualname__}."
        functions = filter(inspect.isfunction, vars(definition).values())
        methods = (item for item in functions if item.__code__.co_qualname.startswith(prefix))
        lines, _ = inspect.findsource(next(methods, definition))
        return dedent("".join(inspect.getblock(lines[vars(definition)["__firstlineno__"] - 1 :])))
    except (OSError, TypeError, KeyError) as error:
        raise UserError(f"The source code of {definition.__name__} is not available. {_REMEDY}.") from error


def _iter_global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    """Yield the global names that `scope` and its nested scopes read."""
    yield from (item.get_name() for item in scope.get_symbols() if item.is_global() and item.is_referenced())
    for child in scope.get_children():
        yield from _iter_global_names(child)


def _is_literal(value: object) -> bool:
    with suppress(ValueError, SyntaxError):
        return repr(ast.literal_eval(repr(value))) == repr(value)
    return False
