"""The config's JSON Schema, for editors. It is as forgiving as the loader, and no run pays for it."""

import ast
import inspect
import itertools
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from syncbot.config.schema import CONFIG_PATH, Config
from syncbot.config.section import listed

SCHEMA_PATH = ".github/syncbot.schema.json"
# Editors read YAML 1.2, in which these are text.
_SWITCH_WORDS = ["yes", "no", "on", "off", "true", "false"]


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema(schema_generator=_Generator)
    return {"$schema": _Generator.schema_dialect} | schema | {"title": CONFIG_PATH}


class _Generator(GenerateJsonSchema):
    """To the loader every scalar is text until a field gives it a meaning, so quotes never matter."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: core_schema.IntSchema) -> JsonSchemaValue:
        return {"anyOf": [super().int_schema(schema), {"type": "string", "pattern": r"^\d+$"}]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        return {"anyOf": [super().float_schema(schema), {"type": "string", "pattern": r"^\d*\.?\d+$"}]}

    def bool_schema(self, schema: core_schema.BoolSchema) -> JsonSchemaValue:
        return {"anyOf": [{"type": "boolean"}, {"enum": _SWITCH_WORDS}]}

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        literal = super().literal_schema(schema)
        return {"anyOf": [literal, {"const": False}]} if "off" in schema["expected"] else literal

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        if isinstance(values := mapping.get("additionalProperties"), dict):
            mapping["additionalProperties"] = _or(values, {"type": "null"})
        return mapping

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        inner = super().function_before_schema(schema)
        if schema["function"]["function"] is listed and "items" in inner:
            return _or(inner, inner["items"])
        return inner

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section, model = super().model_schema(schema), schema["cls"]
        descriptions = _field_docstrings(model)
        for name, field in model.model_fields.items():
            key = field.alias or name
            entry = section["properties"][key]
            notes = {"description": descriptions.get(name), "default": entry.pop("default", None)}
            # A key with no value means its default.
            entry = entry if field.is_required() else _or(entry, {"type": "null"})
            section["properties"][key] = entry | {note: text for note, text in notes.items() if text not in (None, [])}
        section.pop("title", None)
        alternatives = [self.bool_schema(core_schema.bool_schema())] if _accepts(model, "false") else []
        alternatives += [{"type": "null"}] if model is Config else []
        return _or(section, *alternatives) if alternatives else section


def _or(*schemas: JsonSchemaValue) -> JsonSchemaValue:
    choices = [choice for schema in schemas for choice in (schema["anyOf"] if set(schema) == {"anyOf"} else [schema])]
    return {"anyOf": [choice for index, choice in enumerate(choices) if choice not in choices[:index]]}


def _accepts(model: type[BaseModel], value: str) -> bool:
    try:
        model.model_validate(value)
    except ValidationError:
        return False
    return True


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    """pydantic can collect these itself, but only by parsing the source on every import."""
    found = {}
    for ancestor in reversed(model.__mro__):
        if ancestor.__module__.startswith("syncbot."):
            definition = ast.parse(inspect.getsource(ancestor)).body[0]
            for pair in itertools.pairwise(ast.iter_child_nodes(definition)):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = " ".join(text.split())
    return found
