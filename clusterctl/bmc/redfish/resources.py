"""Reads resources whose shape the firmware may have got wrong: what does not fit is absent."""

from typing import Any

Resource = dict[str, Any]


def at(resource: object, *keys: str) -> Any:
    for key in keys:
        resource = resource.get(key) if isinstance(resource, dict) else None
    return resource


def text(resource: object, *keys: str) -> str:
    found = at(resource, *keys)
    return found if isinstance(found, str) else ""


def number(resource: object, *keys: str) -> float | None:
    found = at(resource, *keys)
    return found if type(found) in (int, float) else None


def items(resource: object, *keys: str) -> list[Any]:
    found = at(resource, *keys)
    return found if isinstance(found, list) else []


def link(resource: object, *keys: str) -> str:
    return text(resource, *keys, "@odata.id")


def links(resource: object, *keys: str) -> list[str]:
    return list(filter(None, map(link, items(resource, *keys))))
