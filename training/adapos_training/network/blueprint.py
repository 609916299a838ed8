"""The sizes that a network takes from its site and its data. A checkpoint stores them."""

from adapos.site import Description, Site


class Blueprint(Description):
    """Everything, apart from a preset, that is needed to build a network."""

    site: Site
    taps: int  # of the graph's input
    echo_s: float  # how long a link's signal lasts after its first arrival
    landmarks: tuple[tuple[float, float], ...] = ()  # spread over the training places, if those are known

    @property
    def antennas(self) -> int:
        return len(self.site.ids)
