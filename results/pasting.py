"""Makes the commands that a message suggests work when they are pasted, by adding the workspace in use."""

import re
import shlex
from typing import Any

# A command stands in backticks, or ends a line after a colon.
_COMMAND = re.compile(r"(?<=`)memetrics [a-z][^`\n]*(?=`)|(?:^|(?<=: ))memetrics [a-z][^`\n]*$", re.MULTILINE)
_MESSAGE_FIELDS = {"error", "notes", "warnings", "left", "next_step", "paused", "command", "remedy"}


def with_workspace(message: str, workspace: str | None) -> str:
    def completed(command: re.Match[str]) -> str:
        if not workspace or " -w " in command[0]:
            return command[0]
        return f"{command[0]} -w {shlex.quote(workspace)}"

    return _COMMAND.sub(completed, message)


def json_with_workspace(value: Any, workspace: str | None, *, is_message: bool = False) -> Any:
    """Does the same in the fields of a summary that hold messages. The others may hold users' text."""
    if isinstance(value, dict):
        return {
            field: json_with_workspace(each, workspace, is_message=field in _MESSAGE_FIELDS)
            for field, each in value.items()
        }
    if isinstance(value, list):
        return [json_with_workspace(each, workspace, is_message=is_message) for each in value]
    return with_workspace(value, workspace) if is_message and isinstance(value, str) else value
