"""Refusing a query that a route would only half read: a misspelt `run` must not get another run's answer."""

from collections import Counter
from difflib import get_close_matches
from typing import Any

from fastapi import Request
from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from enose_daemon.lab.errors import Invalid, listed

LONGEST_QUOTE = 100


class QueryCheck:
    """A dependency of every route. What a route takes is read from its OpenAPI description, at its first query."""

    def __init__(self) -> None:
        self._parameters: dict[str, dict[str, bool]] = {}

    async def __call__(self, request: Request) -> None:
        route: APIRoute = request.scope["route"]
        # The console's pages are not part of the API, and a link to them may have gained a parameter on its way.
        if not request.scope["query_string"] or not route.include_in_schema:
            return
        key = f"{route.methods} {route.path}"
        if key not in self._parameters:
            self._parameters[key] = _parameters_of(route)
        may_repeat = self._parameters[key]
        for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
            if name not in may_repeat:
                raise Invalid("invalid-request", _unknown(name[:LONGEST_QUOTE], list(may_repeat)))
            if count > 1 and not may_repeat[name]:
                raise Invalid("invalid-request", f"The query gives `{name}` {count} times. It takes one value.")


def _parameters_of(route: APIRoute) -> dict[str, bool]:
    """Each query parameter's name, and whether it takes a list."""
    (operations,) = get_openapi(title="enose", version="any", routes=[route])["paths"].values()
    parameters = [each for operation in operations.values() for each in operation.get("parameters", [])]
    return {each["name"]: _is_list(each["schema"]) for each in parameters if each["in"] == "query"}


def _is_list(schema: dict[str, Any]) -> bool:
    return any(option.get("type") == "array" for option in schema.get("anyOf", [schema]))


def _unknown(name: str, known: list[str]) -> str:
    if not known:
        return f"Unknown query parameter `{name}`: this call takes none. /docs describes it."
    (nearest,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
    return f"Unknown query parameter `{name}`. The nearest is `{nearest}`; this call takes {listed(known, 10)}."
