"""The simulator's side of the demo's stage, where the live map sees the truth and switches antennas."""

import msgspec

from adapos import Client, Recording
from adapos.simulator import Scene
from adapos_service.live_map.stage import Moment


class StageClient(Client):
    """A client that also tells the server what is true."""

    def show(self, now: Recording, scene: Scene, off: list[str]) -> list[str]:
        """Show one step of a fleet. Returns the antennas that are off: `off`, or the viewer's choice."""
        assert now.time_s is not None
        assert now.device is not None
        assert now.position_m is not None
        positions_m = dict(zip(now.device.tolist(), now.position_m.tolist(), strict=True))
        moment = Moment(float(now.time_s[0]), positions_m, scene.walls, [scene.obstacle], off)
        return list(self._call("/demo/moment", msgspec.json.encode(moment))["off"])
