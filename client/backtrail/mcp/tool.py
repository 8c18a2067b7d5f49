"""What a tool is made of, and how it is described to a model."""

import inspect
from abc import abstractmethod
from typing import Any, ClassVar, Literal

from mcp import types
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from backtrail.async_client import AsyncClient
from backtrail.mcp.replies import Reply

Effect = Literal["reads", "adds", "replaces"]

_OMITTED_KEYS = ("title", "default", "additionalProperties", "maximum", "minimum")


class Arguments(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class Tool(Arguments):
    """A subclass's docstring is the tool's description, and its fields are the tool's arguments."""

    name: ClassVar[str]
    effect: ClassVar[Effect] = "reads"

    @abstractmethod
    async def call(self, client: AsyncClient) -> Reply: ...

    @classmethod
    def described(cls) -> types.Tool:
        schema = cls.model_json_schema()
        del schema["description"]
        return types.Tool(
            name=cls.name,
            description=" ".join((inspect.getdoc(cls) or "").split()),
            input_schema=_plain(schema, schema.pop("$defs", {})),
            annotations=cls._hints(),
        )

    @classmethod
    def _hints(cls) -> types.ToolAnnotations:
        """Say what a call can do. Unless told otherwise, MCP assumes that it destroys and reaches the outside world."""
        if cls.effect == "reads":
            return types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        return types.ToolAnnotations(destructive_hint=cls.effect == "replaces", open_world_hint=False)


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return a JSON schema without references, unions with null, and keys that a model does not need.

    The list of tools is in every prompt, so it must be short, and some models take neither references nor unions.
    """
    schema = dict(schema)
    if "anyOf" in schema:
        schema |= schema.pop("anyOf")[0]  # the other choice is null
    if "$ref" in schema:
        definition = schema.pop("$ref").removeprefix("#/$defs/")
        schema |= definitions[definition]
    if "items" in schema:
        schema["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        schema["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
    return {key: value for key, value in schema.items() if key not in _OMITTED_KEYS}
