import logging
import sys
import warnings

import maze
from pools import Probe, make


class Worn(UserWarning):
    pass


def look(env):
    maze.log.info("step %d", env.steps, extra={"room": (1, 2)})
    maze.log.debug("detail")
    try:
        raise KeyError("key")
    except KeyError:
        logging.exception("lost")
    warnings.warn("ignored", Worn, stacklevel=1)
    warnings.warn("shown", RuntimeWarning, stacklevel=1)
    try:
        warnings.warn("fatal", FutureWarning, stacklevel=1)
    except FutureWarning:
        return 1
    return 0


class Collector(logging.Handler):
    def emit(self, record):
        lines.append(f"{record.name} {record.levelname} {self.format(record)} {getattr(record, 'room', '')}")


def show_lines(result):
    print(result[0].tolist(), *sorted(lines), sep="\n")
    lines.clear()


lines = []
logging.basicConfig(level=logging.WARNING, handlers=[Collector()])
maze.log.setLevel(logging.INFO)
warnings.showwarning = lambda message, category, *_: lines.append(f"{category.__name__} {message}")
warnings.simplefilter("always")
warnings.simplefilter("ignore", Worn)
warnings.simplefilter("error", FutureWarning)
envs = make([lambda: Probe(look)] * 3)
show_lines(envs.reset())
maze.log.setLevel(logging.DEBUG)
show_lines(envs.step([0] * 3))
logging.disable(sys.maxsize)
show_lines(envs.step([0] * 3))
envs.close()
