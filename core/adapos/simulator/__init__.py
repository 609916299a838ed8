"""A small multipath simulator, so that the demo and the tests need no outside data.

setup = Setup()                      # the demo site; see also setup.site and setup.scene
train = record(setup, 8000)          # a Recording with true positions
fleet = Fleet(setup, devices=3)
now = fleet.step(0.2)                # a Recording with one snapshot a device, 0.2 s later
"""

from adapos.simulator.fleet import LIVE_DRIVE, TEST_DRIVE, TRAIN_DRIVE, Fleet, record
from adapos.simulator.scene import Box, Scene
from adapos.simulator.setup import Setup

__all__ = ["LIVE_DRIVE", "TEST_DRIVE", "TRAIN_DRIVE", "Box", "Fleet", "Scene", "Setup", "record"]
