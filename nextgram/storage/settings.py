"""Reading YAML settings, and refusing bad ones by name."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextgram.runtime.errors import UserError

# A field's description completes the sentence "It must be ...".
Count = Annotated[int, Field(ge=1, description="a whole number, 1 or more")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="a whole number from 0 to 4294967295")]
Share = Annotated[float, Field(ge=0, lt=1, description="a number from 0 up to, but not, 1")]
Switch = Annotated[bool, Field(description="true or false")]


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a mapping as YAML 1.2, as DVC does: `1e-05` is a number and `no` is a word."""
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except YAMLError as error:
        problem = " ".join(str(error).split()).replace('"<byte string>", ', "")
        raise UserError(f"{path.name} is not valid YAML: {problem}. Mend it there.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path.name} must hold `key: value` lines.")
    return content


def unknown_name(name: object, allowed: Iterable[str]) -> str:
    """The remedy for a name that is not one of those allowed."""
    allowed = list(allowed)
    guess = "".join(f"Did you mean {near}? " for near in get_close_matches(str(name), allowed, 1))
    return f"{guess}Allowed: {', '.join(allowed)}."


class Section(BaseModel):
    """A group of settings. Nothing is coerced, and no unknown key is passed over."""

    model_config = ConfigDict(
        extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, values: object, where: str) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        if not fault["loc"]:
            rule = fault.get("ctx", {}).get("error", f"set {', '.join(cls.model_fields)} under it")
            raise UserError(f"{where}: {rule}.")
        key = str(fault["loc"][0])
        if key not in cls.model_fields:
            raise UserError(
                f"{where}.{key} is not a setting. {unknown_name(key, cls.model_fields)}"
            )
        found = "missing" if fault["type"] == "missing" else f"{fault['input']!r:.80}"
        raise UserError(
            f"{where}.{key} is {found}. It must be {cls.model_fields[key].description}."
        )

    @classmethod
    def read(cls, params: dict[str, Any], key: str) -> Self:
        return cls.parse(params.get(key), key)
