"""An env's own generators: where they get their entropy, how they are saved, and how they are seeded anew."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import pickle
import random
from typing import Any, Iterator

import numpy as np

from .failure import Failure
from .hosted import Hosted, layers
from .imports import module_being_imported

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


@contextlib.contextmanager
def entropy_from(secret: bytes) -> Iterator[None]:
    """Makes NumPy's unseeded generators follow from `secret`, so that a replay can have the same ones."""
    module, counter, process = vars(np.random.bit_generator), itertools.count(), os.getpid()
    original: Any = module.get("randbits")

    def randbits(count: int) -> Any:
        # An import happens for only one env of a worker, and forked children must differ.
        if os.getpid() != process or module_being_imported() != importer:
            return original(count)
        stream = hashlib.shake_128(b"%b %d" % (secret, next(counter)))
        return int.from_bytes(stream.digest(count // 8), "little")

    importer, module["randbits"] = module_being_imported(), randbits
    try:
        yield
    finally:
        module["randbits"] = original


def _own_generators(hosted: Hosted) -> Iterator[tuple[int, str, Any]]:
    """The generators among the attributes of each layer, with the layer's place and their names."""
    shared = vars(random)["_inst"], vars(np.random.mtrand)["_rand"]
    for place, layer in enumerate(_holders(hosted)):
        for name, value in getattr(layer, "__dict__", {}).items():
            if isinstance(value, _GENERATORS) and value not in shared and type(value) is not random.SystemRandom:
                yield place, name, value


def _holders(hosted: Hosted) -> list[Any]:
    found = layers(hosted.env)
    return found if any(it is hosted.innermost for it in found) else [*found, hosted.innermost]


def state_of(generator: Any) -> Any:
    """The state of any of the three kinds of generator."""
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state(legacy=False)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if isinstance(generator, random.Random) else generator.set_state)(state)


def _emulator(hosted: Hosted) -> Any:
    """ALE keeps a generator of its own, and its RAM outlives a reset."""
    return hosted.innermost.ale if hasattr(type(hosted.innermost), "seed_game") else None


def save(hosted: Hosted) -> bytes:
    """What an episode that starts now will draw from."""
    ale, seed = _emulator(hosted), getattr(hosted.innermost, "_np_random_seed", None)
    return pickle.dumps((list(_own_generators(hosted)), seed, ale and ale.cloneState(include_rng=True)), protocol=4)


def load(hosted: Hosted, saved: bytes) -> None:
    """Takes what `save` gave. Generators are changed in place, since parts of the env may share them."""
    generators, seed, console = pickle.loads(saved)
    if seed is not None:
        hosted.innermost._np_random_seed = seed
    for place, name, generator in generators:
        holder = vars(_holders(hosted)[place])
        if type(holder.get(name)) is type(generator):
            _set_state(holder[name], state_of(generator))
        else:
            holder[name] = generator
    if console is not None:
        _emulator(hosted).restoreState(console)


def reseed(hosted: Hosted, seed: int, uses_global_generators: bool) -> None:
    """Gives `np_random` the stream of `seed`, as a reset would, and every other generator one that follows from it."""
    env, ale, generators = hosted.innermost, _emulator(hosted), list(_own_generators(hosted))
    if ale:
        console = ale.cloneState()
        env.seed_game(seed)
        env.load_game()
        ale.restoreState(console)
        return
    if getattr(env, "_np_random", False) is None:
        env._np_random = np.random.default_rng(seed)
    elif not generators and callable(getattr(env, "seed", None)):
        env.seed(seed)
    elif not generators and not uses_global_generators:
        raise Failure("InvalidArgument", "the env has no generator among its attributes, and no `seed` method")
    for number, (_, _, generator) in enumerate(generators, 1):
        own = seed if generator is getattr(env, "np_random", None) else seed + (number << 128)
        if isinstance(generator, random.Random):
            generator.seed(own)
        else:
            bits = getattr(generator, "bit_generator", None) or generator._bit_generator
            bits.state = type(bits)(own).state
    if hasattr(env, "_np_random_seed"):
        env._np_random_seed = seed
