"""Finds the `memetrics` command lines in the manual."""

import re
import shlex
from dataclasses import dataclass

_BLOCK_OR_SPAN = re.compile(r"^```(?P<language>\w*)\n(?P<block>.*?)^```|`(?P<span>[^`]+)`", re.DOTALL | re.MULTILINE)
_SHELLS = {"sh", "bash", "shell"}


@dataclass(frozen=True)
class Example:
    arguments: list[str]
    """The words after `memetrics`."""
    environment: dict[str, str]
    """What the page has exported so far."""

    @property
    def command(self):
        return " ".join(self.arguments[:2]) if self.arguments[0] == "bws" else self.arguments[0]

    def __str__(self):
        return shlex.join(["memetrics", *self.arguments])


def examples_in(page):
    """Returns the commands in a page's shell blocks, and then those in its text. Other programs are left out."""
    examples = []
    environment = {}
    for line in _lines_in(page):
        for program, *arguments in _commands_in(line):
            if program == "export":
                environment = environment | dict(each.split("=", 1) for each in arguments)
            elif program.rpartition("/")[2] == "memetrics" and arguments:
                examples.append(Example(arguments, environment))
    return examples


def _lines_in(page):
    in_blocks = []
    in_text = []
    for found in _BLOCK_OR_SPAN.finditer(page):
        if found["language"] in _SHELLS:
            in_blocks += found["block"].replace("\\\n", " ").splitlines()
        elif found["span"] and re.match(r"(\S*/)?memetrics\s", found["span"]):
            in_text.append(found["span"])
    # The blocks follow on from each other, and an aside between them might undo what they need.
    return in_blocks + in_text


def _commands_in(line):
    commands = [[]]
    for word in shlex.split(line, comments=True):
        if word in ("&&", "||", "|"):
            commands.append([])
        else:
            commands[-1].append(word)
    return [words for words in commands if words]
