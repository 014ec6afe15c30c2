"""Takes one env to the call in which it failed, in this process. `crash.rs` writes and checks the file."""

from __future__ import annotations

import contextlib
import faulthandler
import pickle
import sys
import tempfile
import threading
import traceback
from typing import Any, Iterator

from . import system
from .codec import decode
from .generators import Generators
from .replay import Replay
from .server import Server

# The magic and the format's version.
_HEADER_BYTES = 18


def replay(file: bytes, timeout_error: type[BaseException]) -> str:
    """Raises what the env raises. If that is nothing, returns a text that says so."""
    fields = decode(file, _HEADER_BYTES)[0]
    sys.path += [folder for folder in fields["sys_path"] if folder not in sys.path]
    generators = Generators(None, None)
    with tempfile.TemporaryFile() as memory, generators.undone():
        memory.truncate(fields["columns"][0])
        server = Server(memory.fileno(), generators)
        server.recipes, server.envs = [_recipe(fields)], []
        server.bounds_may_differ = True
        difference = _play(server, fields, timeout_error)
        server.close(0)
    return f"the failure did not come again: {difference}. It was: {fields['error']}"


def _recipe(fields: dict[str, Any]) -> dict[str, Any]:
    """The env's recipe, with all that the first run got from the script."""
    context = pickle.loads(fields["context"]) if "context" in fields else {}
    if "set_up" in context:
        pickle.loads(context.pop("set_up"))()
    shared, (own,) = decode(fields["recipes"])[0]
    carried = pickle.loads(context.pop("kwargs")) if context else {}
    return {**shared, **own, **context, "kwargs": {**own["kwargs"], **carried}}


def _play(server: Server, fields: dict[str, Any], timeout_error: type[BaseException]) -> str:
    """Plays the record, and returns how it went if the env has not failed."""
    # The columns can be attached only to an env, which the first entry makes.
    (kind, *origin), _ = decode(fields["record"], 9)
    if kind == "build":
        server.envs.append(server.make(0, *origin)[0])
    else:
        server.envs.append(server.make(0, b"", None)[0])
    server.spaces = server.envs[0].spaces()
    server.attach(0, *fields["columns"])
    first_difference = None
    with Replay(server, 0) as player:
        for number, (entry, checksum, is_last) in enumerate(player.entries(fields["record"])):
            if number == 0 and kind == "build":
                continue
            with _watched(fields["timeout"], timeout_error) if is_last else contextlib.nullcontext():
                is_same = player.play(entry, checksum, is_last)
            if not is_same and first_difference is None:
                first_difference = f"the env's results differ from the first run's from {player.place()} on"
                print(f"envyard: {first_difference}", file=sys.stderr)
    outside = "something outside the env" if player.is_whole else "episodes that the record no longer has"
    return first_difference or f"{player.place()} went well, so the cause may lie in {outside}"


@contextlib.contextmanager
def _watched(timeout: float | None, timeout_error: type[BaseException]) -> Iterator[None]:
    """Shows where the env is if it takes the process down, and raises there if it takes longer than `timeout`."""

    def give_up(*_: Any) -> None:
        raise timeout_error(f"the env has again not returned within the timeout of {timeout:g} s")

    with contextlib.ExitStack() as stack:
        if not faulthandler.is_enabled():
            faulthandler.enable(2)
            stack.callback(faulthandler.disable)
        # Under a debugger, time passes at the prompt too.
        if timeout is not None and "bdb" not in str(getattr(sys.gettrace(), "__module__", "")):
            # Python's handler cannot run while native code is stuck.
            faulthandler.dump_traceback_later(timeout + 2, file=2, exit=timeout_error is TimeoutError)
            stack.callback(faulthandler.cancel_dump_traceback_later)
            if threading.current_thread() is threading.main_thread():
                stack.enter_context(system.alarm(timeout, give_up))
        yield


def main(path: str, with_debugger: bool) -> None:
    """The command `envyard replay`."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        print(replay(data, TimeoutError))
    except Exception as error:
        traceback.print_exc()
        if with_debugger:
            import pdb

            pdb.post_mortem(error.__traceback__)
        sys.exit(1)
