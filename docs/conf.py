"""Sphinx's settings for the manual. `make docs` builds it."""

import typer.main

from memetrics.jobs.cli import app

project = "memetrics"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings say what each parameter takes, in words
toc_object_entries_show_parents = "hide"


def help_of(command, context):
    """Yields a section with the `--help` of each command, so that the reference cannot differ from the program."""
    for name, inner in sorted(command.commands.items()):
        inner_context = inner.context_class(inner, info_name=name, parent=context, terminal_width=88)
        if hasattr(inner, "commands"):
            yield from help_of(inner, inner_context)
        else:
            title = inner_context.command_path.removeprefix("memetrics ")
            yield f"\n## {title}\n\n```text\n{inner.get_help(inner_context)}\n```\n"


def add_commands(sphinx, page, source):
    if page == "reference/commands":
        program = typer.main.get_command(app)
        source[0] += "".join(help_of(program, program.context_class(program, info_name="memetrics")))


def setup(sphinx):
    sphinx.connect("source-read", add_commands)
