"""`adapos simulate`: a made-up site with a training and a test recording."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write the three files.")],
    seed: Annotated[int, Option(help="Picks the scene, the tracks and the noise.")] = 0,
    snapshots: Annotated[int, Option(min=1, help="In train.npz.")] = 8000,
    test_snapshots: Annotated[
        int | None, Option(min=1, help="In test.npz.  [default: a quarter as many]")
    ] = None,
    devices: Annotated[int, Option(min=1, help="They share the snapshots.")] = 1,
    width_m: Annotated[float | None, Option(help="Of the floor, along x.  [default: 20]")] = None,
    depth_m: Annotated[float | None, Option(help="Of the floor, along y.  [default: 14]")] = None,
    arrays: Annotated[int | None, Option(help="Hung round the walls.  [default: 4]")] = None,
    elements: Annotated[
        int | None, Option(help="Antennas in each array; 1 for single antennas.  [default: 4]")
    ] = None,
    taps: Annotated[int | None, Option(help="Taps, or subcarriers with --cfr.  [default: 32]")] = None,
    carrier_hz: Annotated[float | None, Option(help="[default: 3.7e9]")] = None,
    bandwidth_hz: Annotated[
        float | None, Option(help="[default: 100e6, or less if the taps would not span the floor]")
    ] = None,
    speed_m_s: Annotated[float | None, Option(help="The devices' usual speed.  [default: 1]")] = None,
    parked: Annotated[float | None, Option(help="Share of the time spent parked.  [default: 0]")] = None,
    height_spread_m: Annotated[
        float | None, Option(help="Devices ride up to this much above or below 1 m.  [default: 0]")
    ] = None,
    rate_hz: Annotated[float | None, Option(help="Snapshots a second from a device.  [default: 5]")] = None,
    snr_db: Annotated[
        float | None, Option(help="A clear path of half the diagonal, over the noise.  [default: 30]")
    ] = None,
    lost: Annotated[float | None, Option(help="Share of the arrays' reports lost.  [default: 0.01]")] = None,
    cfr: Annotated[bool, Option("--cfr", help="Write subcarriers, not taps.")] = False,
    delays: Annotated[bool, Option("--delays", help="Give each link its own window and delay_s.")] = False,
    shared_clock: Annotated[bool, Option(help="Without it, each link has its own offset and gain.")] = True,
    force: Annotated[bool, Option("--force", help="Replace files that are already there.")] = False,
) -> None:
    """Write site.json, train.npz and test.npz of a made-up site.

    With no options it is the demo site, on which the embedded model was trained.
    """
    from pydantic import ValidationError

    from adapos.errors import InputError, explain
    from adapos.simulator import TEST_DRIVE, Setup, record

    settings = {
        "seed": seed,
        "width_m": width_m,
        "depth_m": depth_m,
        "arrays": arrays,
        "elements": elements,
        "taps": taps,
        "carrier_hz": carrier_hz,
        "bandwidth_hz": bandwidth_hz,
        "speed_m_s": speed_m_s,
        "parked": parked,
        "height_spread_m": height_spread_m,
        "rate_hz": rate_hz,
        "snr_db": snr_db,
        "lost": lost,
        "domain": "cfr" if cfr else "cir",
        "delays": delays,
        "shared_clock": shared_clock,
    }
    try:
        setup = Setup.model_validate({key: value for key, value in settings.items() if value is not None})
        site = setup.site
    except ValidationError as error:
        raise InputError(explain(error)) from error
    site_path, train_path, test_path = paths = [folder / n for n in ("site.json", "train.npz", "test.npz")]
    if not force and (taken := [path for path in paths if path.exists()]):
        raise InputError(f"{taken[0]} is already there; name another folder, or replace it with --force")

    train = record(setup, snapshots, devices)
    later_s = snapshots / setup.rate_hz + 3600
    test = record(setup, test_snapshots or max(1, snapshots // 4), devices, drive=TEST_DRIVE, start_s=later_s)
    site.save(site_path)
    train.save(train_path)
    test.save(test_path)
    print(
        f"Wrote site.json ({len(site.ids)} antennas on {setup.width_m:g} x {setup.depth_m:g} m), "
        f"train.npz ({len(train):,} snapshots) and test.npz ({len(test):,}) to {folder}"
    )
