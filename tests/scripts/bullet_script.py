import os

import pybullet
from pools import Probe, make, show


class Drop(Probe):
    def __init__(self):
        super().__init__(Drop.height)
        os.write(1, b"a factory runs\n")
        pybullet.connect(pybullet.DIRECT)

    def height(self):
        if not self.steps:
            pybullet.resetSimulation(), pybullet.setGravity(0, 0, -10)
            shape = pybullet.createCollisionShape(pybullet.GEOM_SPHERE)
            self.ball = pybullet.createMultiBody(1, shape, basePosition=[0, 0, self.np_random.uniform(10, 90)])
        pybullet.stepSimulation()
        return pybullet.getBasePositionAndOrientation(self.ball)[0][2]


if __name__ == "__main__":
    show(make([Drop] * 4), steps=3)
