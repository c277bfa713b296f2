"""Refusing a query that a route would only half read: a misspelt `run` must not get another run's answer."""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute, RouteContext, iter_route_contexts
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from enose_daemon.api.problems import problem
from enose_daemon.wording import listed

LONGEST_QUOTE = 100

# Each query parameter's name, and whether it takes a list.
Parameters = dict[str, bool]


class QueryCheck:
    """What a route takes is read from its OpenAPI description, at its first query.

    It is a middleware because a FastAPI dependency would add a fifth to the time of GET /predict.
    """

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._routes = [
            route
            for route in iter_route_contexts(routes)
            if isinstance(route.original_route, APIRoute) and route.include_in_schema
        ]
        self._described: dict[int, Parameters] = {}
        self._parameters_at = lru_cache(256)(self._find_parameters)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if query := scope.get("query_string"):
            parameters = self._parameters_at(scope["method"], scope["path"])
            if parameters is not None and (fault := _fault(query, parameters)):
                return await problem(422, "invalid-request", fault)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _find_parameters(self, method: str, path: str) -> Parameters | None:
        """None outside the API. A link to one of the console's pages may have gained a parameter on its way."""
        request = {"type": "http", "method": "GET" if method == "HEAD" else method, "path": path}
        for index, route in enumerate(self._routes):
            if route.matches(request)[0] == Match.FULL:
                if index not in self._described:
                    self._described[index] = _parameters_of(route)
                return self._described[index]
        return None


def _fault(query: bytes, parameters: Parameters) -> str | None:
    names = [name for name, _ in parse_qsl(query.decode("latin-1"), keep_blank_values=True)]
    for name in dict.fromkeys(names):
        if name not in parameters:
            return _unknown(name[:LONGEST_QUOTE], list(parameters))
        if (count := names.count(name)) > 1 and not parameters[name]:
            return f"The query gives `{name}` {count} times. It takes one value."
    return None


def _parameters_of(route: RouteContext) -> Parameters:
    paths = get_openapi(title="enose", version="any", routes=[route])["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    parameters = [each for operation in operations for each in operation.get("parameters", [])]
    return {each["name"]: _is_list(each["schema"]) for each in parameters if each["in"] == "query"}


def _is_list(schema: dict[str, Any]) -> bool:
    return any(option.get("type") == "array" for option in schema.get("anyOf", [schema]))


def _unknown(name: str, known: list[str]) -> str:
    if not known:
        return f"Unknown query parameter `{name}`: this call takes none. /docs describes it."
    (nearest,) = get_close_matches(name.lower(), known, n=1, cutoff=0)
    return f"Unknown query parameter `{name}`. The nearest is `{nearest}`; this call takes {listed(known, 10)}."
