"""Each operation is written once, as a plan: a generator that does no I/O and yields what it needs done.

A request is answered with its response, or has its error thrown in. A number is a pause, in seconds.
"""

import asyncio
from collections.abc import Generator
from time import sleep
from typing import Any, TypeAlias, TypeVar

import httpx

T = TypeVar("T")
Plan: TypeAlias = Generator[httpx.Request | float, Any, T]


def run(plan: Plan[T], http: httpx.Client) -> T:
    try:
        step = next(plan)
        while True:
            try:
                outcome = http.send(step) if isinstance(step, httpx.Request) else sleep(step)  # type: ignore[func-returns-value]
            except httpx.RequestError as error:
                step = plan.throw(error)
            else:
                step = plan.send(outcome)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        plan.close()  # so that one which is interrupted tidies up at once


async def run_async(plan: Plan[T], http: httpx.AsyncClient) -> T:
    try:
        step = next(plan)
        while True:
            try:
                outcome = await (http.send(step) if isinstance(step, httpx.Request) else asyncio.sleep(step))
            except httpx.RequestError as error:
                step = plan.throw(error)
            else:
                step = plan.send(outcome)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    finally:
        plan.close()  # so that one which is interrupted tidies up at once
