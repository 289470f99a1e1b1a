"""Recipes: feature blocks joined by `+`, such as `vilt+clip-incongruity`."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..storage.errors import InputError, suggest
from .encoders.catalog import KINDS
from .store.layout import Group


@dataclass(frozen=True)
class FeatureBlock:
    """Some of one group's arrays, side by side or the first minus the second."""

    group: str
    views: tuple[str, ...]
    subtract: bool = False


def available_blocks(groups: Mapping[str, Group]) -> dict[str, FeatureBlock]:
    blocks = {}
    for name, group in groups.items():
        if len(group.views) > 1:
            blocks[f"{name}-full"] = FeatureBlock(name, group.views)
            blocks |= {f"{name}-{view}": FeatureBlock(name, (view,)) for view in group.views}
            if group.shared_space:
                blocks[f"{name}-incongruity"] = FeatureBlock(name, group.views, subtract=True)
    return blocks | {name: FeatureBlock(name, group.views) for name, group in groups.items()}


def parse_recipe(recipe: str, groups: Mapping[str, Group]) -> list[FeatureBlock]:
    blocks = available_blocks(groups)
    names = [name.strip() for name in recipe.split("+")]
    for name in names:
        if name not in blocks:
            raise InputError(f"The recipe {recipe!r} cannot be built. {_explain(name, groups, blocks)}")
    return [blocks[name] for name in names]


def _explain(name: str, groups: Mapping[str, Group], blocks: Mapping[str, FeatureBlock]) -> str:
    first, _, second = name.partition("-")
    if first in groups and (second == "incongruity" or second in blocks):
        return (
            "Subtraction needs an image and a caption vector in one space, as CLIP's are in "
            "clip-incongruity. An equal length is not enough. Join these blocks with + instead."
        )
    if first in KINDS and first not in groups and second not in KINDS[first].other_views:
        return f"The cache has no {first!r} yet: run `memetrics embed --encoder {first}`."
    if first in KINDS and second in KINDS[first].other_views:
        return f"The cache has no {name!r} yet: run `memetrics embed --encoder {first} --view {second}`."
    return f"The cache has no block {name!r}. {suggest(name, blocks)}"
