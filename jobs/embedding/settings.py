"""The settings of embed."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, model_validator

from ...features.encoders.catalog import KINDS, EncoderSpec
from ...storage.errors import InputError
from ..settings import EncoderName, Flag, Kind, Name, SetName, Settings, Several, one_or_many

if TYPE_CHECKING:
    from ...features.store.layout import Embedding


class EmbedSettings(Settings):
    """Fill the feature cache."""

    encoders: Annotated[
        Several[EncoderName],
        Field(min_length=1, description=f"{', '.join(KINDS)} or your own. Repeat for more."),
        Flag("--encoder", "NAME[=SOURCE]"),
    ]
    set: SetName = None
    view: str | None = None
    """Embed `upper`, `lower` or `rendered` in place of the encoder's usual input."""
    name: Annotated[Name | None, Flag("--as", "NAME")] = None
    """Keep the vectors under this name, beside those of other weights."""
    checkpoint: Annotated[str | None, Flag("--checkpoint", "SOURCE")] = None
    """Other weights for the one encoder: a hub name, perhaps with @REVISION, or a folder. The same as NAME=SOURCE."""

    @model_validator(mode="before")
    @classmethod
    def _checkpoint_as_source(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("checkpoint") is None:
            return values
        names = one_or_many(values.get("encoders"))
        if not isinstance(names, list | tuple) or len(names) != 1 or "=" in str(names[0]):
            raise ValueError("A checkpoint goes with one encoder, given by its name alone. For more, write NAME=SOURCE")
        if not str(values["checkpoint"]).strip():
            raise ValueError("The checkpoint is empty. Give a hub name or a folder")
        return values | {"encoders": [f"{names[0]}={values['checkpoint']}"], "checkpoint": None}

    def embeddings(self) -> "list[Embedding]":
        """Returns the embeddings to fill, as far as they are known before a worker has seen the weights."""
        from ...features.store.layout import Embedding

        specs = [EncoderSpec.parse(text) for text in dict.fromkeys(self.encoders)]
        planned = [Embedding.plan(spec, self.view, self.name) for spec in specs]
        if len({each.name for each in planned}) < len(specs):
            raise InputError("These encoders would share one name. Embed one at a time, each with its own --as NAME.")
        return planned

    def makes(self) -> list[tuple[Kind, Any]]:
        return [("embedding", each) for each in self.embeddings()]
