"""Writes the numbers of Gymnasium's MuJoCo models, as MuJoCo compiles them, to crates/mujoco-physics/models/.

Run it with the Gymnasium and MuJoCo of requirements/newest.txt. tests/mujoco_tasks holds the files equal to its output.
"""

from pathlib import Path

import gymnasium
import mujoco
import numpy as np

FOLDER = Path(__file__).parent.parent / "crates/mujoco-physics/models"
MODELS = [
    *("inverted_pendulum", "inverted_double_pendulum", "reacher", "swimmer", "hopper", "half_cheetah"),
    *("walker2d", "walker2d_v5", "ant", "humanoid", "humanoidstandup", "pusher_v5"),
]
OPTIONS = "timestep gravity density viscosity integrator solver iterations tolerance ls_iterations ls_tolerance"
ARRAYS = {
    "body": "parentid rootid weldid sameframe pos quat ipos iquat mass subtreemass inertia invweight0",
    "jnt": "type bodyid qposadr dofadr pos axis stiffness limited range margin solref solimp",
    "dof": "bodyid parentid simplenum armature damping invweight0 M0",
    "geom": "type bodyid sameframe pos quat size contype conaffinity condim friction margin solref solimp",
    "site": "bodyid sameframe pos quat",
    "actuator": "trnid gear ctrlrange",
    "tendon": "adr num",
    "wrap": "objid prm",
}


def describe(name: str) -> str:
    """One line for each array: its name in `MjModel`, and its numbers with all their digits."""
    model = mujoco.MjModel.from_xml_path(str(Path(gymnasium.__file__).parent / f"envs/mujoco/assets/{name}.xml"))
    arrays = {option: getattr(model.opt, option) for option in OPTIONS.split()}
    fields = [f"{kind}_{field}" for kind, fields in ARRAYS.items() for field in fields.split()]
    arrays |= {field: getattr(model, field) for field in ["qpos0", "qpos_spring", *fields]}
    lines = [
        f"# {name}.xml of Gymnasium {gymnasium.__version__} (MIT licence), compiled by MuJoCo {mujoco.__version__}.",
        "# Written by scripts/mujoco_models.py.",
    ]
    for field, array in arrays.items():
        numbers = np.ravel(array).astype(float).tolist()
        lines.append(" ".join([field, *(repr(number).removesuffix(".0") for number in numbers)]))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for name in MODELS:
        (FOLDER / f"{name}.txt").write_text(describe(name))
