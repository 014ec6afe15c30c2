"""Serves envs in the caller's own process."""

from __future__ import annotations

import weakref
from typing import Any

from . import exclusive, system
from .failure import Failure, describe
from .generators import CallersGenerators, Generators
from .hosted import Hosted
from .server import Server


class LocalServer(Server):
    """Serves envs in the caller's own process, for `workers=0`. `context` is its `CallerContext`."""

    # The latest error's traceback as text, and the exception itself, for the caller to raise its own from.
    latest_error: tuple[str, BaseException] | None = None

    def __init__(self, memory: int, context: Any) -> None:
        seeds = context.generator_seeds
        generators = CallersGenerators() if context.uses_callers_generators else Generators(seeds, seeds())
        super().__init__(system.descriptor_for(self, memory), generators)
        self.context, context.local_server = context, weakref.ref(self)

    @classmethod
    def take_error(cls, traceback: str) -> BaseException | None:
        """The exception that has this traceback, if it is the latest."""
        latest, cls.latest_error = cls.latest_error, None
        return latest[1] if latest and latest[0] == traceback else None

    def handle(self, request: bytes) -> bytes:
        """The reply to a request, which leaves the caller's generators as they were."""
        if self.context.uses_callers_generators:
            return Server.handle(self, request)
        self.generators.accept_process_state()
        try:
            return Server.handle(self, request)
        finally:
            self.generators.finish_request()

    def describe_error(self, error: BaseException) -> tuple[str, str, str]:
        """Lets the user's Ctrl-C through, and keeps any other exception."""
        if isinstance(error, KeyboardInterrupt):
            raise error
        described = describe(error)
        original = error.__cause__ if isinstance(error, Failure) else error
        LocalServer.latest_error = None if original is None else (described[2], original)
        return described

    def make(self, index: int, entropy: bytes, seeds: Any = None) -> tuple[Hosted, int | None]:
        """Refuses a second env that needs the process to itself."""
        hosted, limit = super().make(index, entropy, seeds)
        if hosted.exclusive_library:
            exclusive.claim(hosted.exclusive_library, hosted)
        return hosted, limit

    def carried_arguments(self, place: int) -> list[dict[str, Any]]:
        """The arguments that the caller passes on itself."""
        return list(self.context.arguments(place))

    def is_full(self, latest: Hosted) -> bool:
        """There is no other process for the rest to go to."""
        return False
