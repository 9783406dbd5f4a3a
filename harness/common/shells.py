"""Quoting of command lines for POSIX shells, PowerShell and cmd."""

import re
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence

# An argument that needs no quoting in PowerShell or cmd.
_SAFE_ARGUMENT = re.compile(r"(\w|--)[\w@+:./\\-]*|-\w", re.ASCII)


def format_command(argv: Sequence[str], variables: Mapping[str, str] | None = None) -> str:
    """Format `argv`, with the environment `variables`, as a command line for the platform's shell.

    On Windows, return one line for PowerShell and one for cmd if they differ.
    """
    variables = variables or {}
    if sys.platform != "win32":
        assignments = [f"{name}={shlex.quote(value)}" for name, value in variables.items()]
        return " ".join([*assignments, shlex.join(argv)])
    powershell, cmd = format_powershell_command(argv, variables), format_cmd_command(argv, variables)
    return cmd if powershell == cmd else f"In PowerShell: {powershell}\nIn cmd: {cmd}"


def format_powershell_command(argv: Sequence[str], variables: Mapping[str, str]) -> str:
    """Format `argv`, with the environment `variables`, as a PowerShell command line."""

    def quote_string(text: str) -> str:
        # PowerShell also treats typographic single quotes as delimiters.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"

    assignments = [f"$env:{name}={quote_string(value)}" for name, value in variables.items()]
    arguments = [text if _SAFE_ARGUMENT.fullmatch(text) else quote_string(text) for text in argv]
    return "; ".join([*assignments, " ".join(arguments)])


def format_cmd_command(argv: Sequence[str], variables: Mapping[str, str]) -> str:
    """Format `argv`, with the environment `variables`, as a cmd.exe command line."""

    def quote_argument(text: str) -> str:
        if _SAFE_ARGUMENT.fullmatch(text):
            return text
        return f'"{text}"' if _is_safe_in_quotes(text) else _escape_for_cmd(subprocess.list2cmdline([text]))

    def format_assignment(text: str) -> str:
        # A space before && would become part of an unquoted value.
        return f'set "{text}" && ' if _is_safe_in_quotes(text) else f"set {_escape_for_cmd(text)}&& "

    assignments = "".join(format_assignment(f"{name}={value}") for name, value in variables.items())
    return assignments + " ".join(map(quote_argument, argv))


def _is_safe_in_quotes(text: str) -> bool:
    # cmd expands %NAME% inside double quotes, and a trailing backslash would escape the closing quote.
    return not re.search(r'[%"]|\\$', text)


def _escape_for_cmd(text: str) -> str:
    return re.sub(r'[()%^"<>&|]', r"^\g<0>", text)
