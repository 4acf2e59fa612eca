"""The decorator that makes one plan a plain method of `Client` and a coroutine method of `AsyncClient`."""

from collections.abc import Callable, Coroutine
from functools import update_wrapper, wraps
from inspect import iscoroutinefunction
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from .plans import Plan

P = ParamSpec("P")
T = TypeVar("T")


class _RunsAsynchronously(Protocol):
    async def run(self, plan: Plan[T]) -> T: ...


class _Runs(Protocol):
    def run(self, plan: Plan[T]) -> T: ...


class operation(Generic[P, T]):  # noqa: N801 (a decorator, like `property`)
    def __init__(self, plan: Callable[Concatenate[Any, P], Plan[T]]) -> None:
        @wraps(plan)
        def blocking(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return client.run(plan(client, *args, **kwargs))

        @wraps(plan)
        async def awaitable(client: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
            return await blocking(client, *args, **kwargs)

        self.plan, self._blocking, self._awaitable = plan, blocking, awaitable
        update_wrapper(self, plan)  # type: ignore[arg-type]

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...
    @overload
    def __get__(self, client: _Runs, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: _RunsAsynchronously, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        if client is None:
            return self
        return MethodType(self._awaitable if iscoroutinefunction(client.run) else self._blocking, client)
