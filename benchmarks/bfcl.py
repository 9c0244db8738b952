"""Whether arguments are right, by the rules of BFCL's AST check for Python (Patil et al. 2025).

Each parameter has a list of accepted values, among which an empty string lets it be left out.
"""

import re
from typing import Any

TYPES: dict[str, type] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
}
Accepted = dict[str, list[Any]]


def are_right(arguments: dict[str, Any], schema: dict[str, Any], accepted: Accepted) -> bool:
    return (
        arguments.keys() >= set(schema.get("required", []))
        and has_the_keys(arguments, accepted)
        and all(
            is_right(value, schema["properties"][name], accepted[name])
            for name, value in arguments.items()
        )
    )


def has_the_keys(given: dict[str, Any], accepted: Accepted) -> bool:
    needed = {name for name, values in accepted.items() if "" not in values}
    return needed <= given.keys() <= accepted.keys()


def is_right(value: object, schema: dict[str, Any], accepted: list[Any]) -> bool:
    # A whole number may stand for a float, though not inside a list.
    if schema["type"] == "number" and type(value) is int:
        return value in accepted
    if type(value) is not TYPES[schema["type"]]:
        return False
    if isinstance(value, dict):
        return any(own != "" and is_same_object(value, own) for own in accepted)
    if not isinstance(value, list):
        return plain(value) in map(plain, accepted)
    item_type = TYPES[schema["items"]["type"]]
    lists = [own or [] for own in accepted]
    # BFCL checks no item's type in a list that may be left out, and allows the answers' own.
    allowed = {item_type, *(type(own[0]) for own in lists if own)}
    if "" not in accepted and not set(map(type, value)) <= allowed:
        return False
    if item_type is dict:
        return any(len(own) == len(value) and all(map(is_same_object, value, own)) for own in lists)
    return list(map(plain, value)) in (list(map(plain, own)) for own in lists)


def is_same_object(value: object, accepted: Accepted) -> bool:
    return (
        isinstance(value, dict)
        and has_the_keys(value, accepted)
        and all(plain(own) in map(plain, accepted[name]) for name, own in value.items())
    )


def plain(value: object) -> object:
    """Text is compared without its case, its spaces, some punctuation and its kind of quotes."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[-_ ,./*^]", "", value).replace("'", '"').lower()
