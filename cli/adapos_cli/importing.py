"""`adapos import`: a site file and recordings from other formats."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from adapos_cli.arguments import RecordingPath

if TYPE_CHECKING:
    from adapos import Site
    from adapos_training.importers.destination import Destination, Imported

importing = Typer(help="Write a site file and recordings from another format.", no_args_is_help=True)

Out = Annotated[Path, Option(metavar="DIR", help="The folder for site.json and the recordings.")]
Force = Annotated[bool, Option("--force", help="Replace files of the same names in DIR.")]
Antennas = Annotated[Path | None, Option(metavar="FILE.csv", help="Columns id, x, y, z, array, boresight.")]
Encoding = Annotated[str, Option(help="Of the CSV file.")]
Decimal = Annotated[
    Literal["point", "comma"] | None,
    Option(help="The CSV file's decimal mark, if its numbers leave it open."),
]
Carrier = Annotated[float | None, Option(help="Such as 3.7e9.")]
Bandwidth = Annotated[float | None, Option(help="Such as 100e6.")]
TapSpacing = Annotated[float | None, Option(help="[default: 1 / bandwidth]")]
SubcarrierSpacing = Annotated[float | None, Option(help="[default: the subcarriers fill the band]")]
SubcarrierOrder = Annotated[
    Literal["ascending", "fft"] | None,
    Option(help="Whether the lowest frequency comes first, or the carrier."),
]
SharedClock = Annotated[bool, Option(help="Without it, each link has its own offset and gain.")]
DeviceHeight = Annotated[float | None, Option(help="[default: training estimates it]")]


@importing.command()
def dichasus(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help=".tfrecords files, or folders of them.")
    ],
    out: Out,
    spec: Annotated[Path | None, Option(metavar="FILE", help="[default: spec.json beside them]")] = None,
    offsets: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Once for each source.  [default: reftx-offsets-NAME.json beside it]"),
    ] = None,
    no_offsets: Annotated[bool, Option("--no-offsets", help="Leave the antennas uncalibrated.")] = False,
    taps: Annotated[int, Option(min=1, help="How many to keep.")] = 80,
    force: Force = False,
) -> None:
    """DICHASUS recordings of either revision."""
    from tqdm import tqdm

    from adapos_training.importers.destination import Destination
    from adapos_training.importers.dichasus import read_offsets, read_recording
    from adapos_training.importers.dichasus_files import Download, Spec, read

    download = Download.find(sources, spec, offsets or [], calibrate=not no_offsets)
    site = read(Spec, download.spec).site(taps)
    offsets_of = dict(zip(download.recordings, download.offsets, strict=True))
    for path in download.offsets:
        read_offsets(path, len(site.ids))  # a wrong one should not wait for the files ahead of it
    inputs = [download.spec, *download.recordings, *filter(None, download.offsets)]
    destination = Destination(out, [path.stem for path in download.recordings], inputs, force=force)
    destination.check_site(site)

    def convert(path: Path) -> "Imported":
        with tqdm(desc=path.name, total=path.stat().st_size, unit="B", unit_scale=True, leave=False) as bar:
            return read_recording(path, site, offsets_of[path], bar.update)

    _import_each(download.recordings, convert, destination)


@importing.command()
def fraunhofer(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help=".hdf5 files of one radio.")],
    out: Out,
    radio: Annotated[
        Literal["5g", "uwb"] | None,
        Option(case_sensitive=False, help="[default: from the name and the taps]"),
    ] = None,
    antennas: Antennas = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    force: Force = False,
) -> None:
    """The Fraunhofer IIS fingerprinting sets, 5G and UWB."""
    from adapos_training.importers.antenna_table import described, read_antennas
    from adapos_training.importers.destination import Destination
    from adapos_training.importers.fraunhofer import read_recording, read_site, recording_name

    site = read_site(sources, radio)
    if antennas:
        site = site.changed(antennas=described(site.antennas, read_antennas(antennas, encoding, decimal)))
    destination = Destination(out, list(map(recording_name, sources)), sources, force=force)
    destination.check_site(site)
    _import_each(sources, partial(read_recording, site=site), destination)


@importing.command()
def arrays(
    sources: Annotated[
        list[Path], Argument(metavar="SOURCE...", help=".npy, .npz, .mat or HDF5 files of one layout.")
    ],
    out: Out,
    axes: Annotated[
        str | None,
        Option(help="Their order, from snapshot, array, antenna, tap, subcarrier, part and 1. Required."),
    ] = None,
    values: Annotated[
        str | None,
        Option(metavar="NAME", help="The channel.  [default: the only array of three axes or more]"),
    ] = None,
    imag: Annotated[str | None, Option(metavar="NAME", help="The imaginary parts, if stored apart.")] = None,
    real: Annotated[
        Literal["magnitude", "power", "db"] | None, Option(help="What the values are, if they have no phase.")
    ] = None,
    conjugate: Annotated[bool, Option("--conjugate", help="A longer path has a larger phase.")] = False,
    time: Annotated[str | None, Option(metavar="NAME", help="Seconds.  [default: time_s]")] = None,
    position: Annotated[str | None, Option(metavar="NAME", help="Metres.  [default: position_m]")] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="[default: device]")] = None,
    mask: Annotated[str | None, Option(metavar="NAME", help="True for a link that is there.")] = None,
    delay: Annotated[str | None, Option(metavar="NAME", help="Of each link's first tap, in seconds.")] = None,
    ids: Annotated[str | None, Option(metavar="NAME", help="Of the antennas.  [default: antenna]")] = None,
    site: Annotated[Path | None, Option(metavar="SITE", help="In place of the options below.")] = None,
    carrier_hz: Carrier = None,
    bandwidth_hz: Bandwidth = None,
    tap_spacing_s: TapSpacing = None,
    subcarrier_spacing_hz: SubcarrierSpacing = None,
    subcarrier_order: SubcarrierOrder = None,
    shared_clock: SharedClock = True,
    device_height_m: DeviceHeight = None,
    antennas: Antennas = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    force: Force = False,
) -> None:
    """Plain arrays from NumPy, MATLAB or HDF5.

    A NAME is a variable of the source, such as run/csi, or the path of an .npy file.
    """
    from adapos import InputError, Site
    from adapos_training.importers.antenna_table import read_antennas
    from adapos_training.importers.destination import Destination
    from adapos_training.importers.plain_arrays import Layout, read_recording
    from adapos_training.importers.radio import Radio

    names = {"antenna": ids, "time_s": time, "position_m": position, "device": device}
    layout = Layout(axes, values, imag, real, conjugate, names | {"mask": mask, "delay_s": delay})
    spacings = tap_spacing_s, subcarrier_spacing_hz
    radio = Radio(carrier_hz, bandwidth_hz, *spacings, subcarrier_order, shared_clock, device_height_m)
    if site and (antennas or radio != Radio()):
        raise InputError("--site describes the radio and the antennas, so leave out the options that do")
    if layout.files and len(sources) > 1:
        raise InputError(f"{layout.files[0]} can belong to only one source; import them one at a time")
    described: Site | Radio = Site.load(site) if site else radio
    table = read_antennas(antennas, encoding, decimal) if antennas else None

    def convert(path: Path) -> "Imported":
        nonlocal described
        imported = read_recording(path, layout, described, table)
        described = imported.recording.site  # the first source settles it for the rest
        return imported

    _import_each(sources, convert, Destination(out, [path.stem for path in sources], sources, force=force))


@importing.command("antennas")
def antenna_table(
    table: Annotated[Path, Argument(metavar="FILE.csv", help="Columns id, x, y, z, array, boresight.")],
    out: Out,
    carrier_hz: Carrier = None,
    bandwidth_hz: Bandwidth = None,
    taps: Annotated[int | None, Option(min=1, help="Of a link, if the radio sends taps.")] = None,
    tap_spacing_s: TapSpacing = None,
    subcarriers: Annotated[int | None, Option(min=1, max=8192, help="If it sends subcarriers.")] = None,
    subcarrier_spacing_hz: SubcarrierSpacing = None,
    subcarrier_order: SubcarrierOrder = None,
    shared_clock: SharedClock = True,
    phase: Annotated[bool, Option(help="Without it, the radio sends magnitudes alone.")] = True,
    device_height_m: DeviceHeight = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    force: Force = False,
) -> None:
    """A site file from a CSV file of antenna positions."""
    from adapos import InputError
    from adapos_training.importers.antenna_table import read_antennas
    from adapos_training.importers.destination import Destination
    from adapos_training.importers.radio import Radio

    if not (length := taps or subcarriers) or (taps and subcarriers):
        raise InputError("give either --taps or --subcarriers: how many values a link has")
    spacings = tap_spacing_s, subcarrier_spacing_hz
    radio = Radio(carrier_hz, bandwidth_hz, *spacings, subcarrier_order, shared_clock, device_height_m)
    site = radio.site(read_antennas(table, encoding, decimal), "cir" if taps else "cfr", length, phase)
    destination = Destination(out, [], [table], force=force)
    if not _write_site(site, destination):
        print(f"{destination.site_path} already says the same.")


@importing.command()
def positions(
    table: Annotated[Path, Argument(metavar="FILE.csv", help="Columns time, x, y, and perhaps device.")],
    recording: RecordingPath,
    site: Annotated[Path, Option(metavar="SITE", help="The site file.")],
    out: Out,
    max_gap_s: Annotated[float, Option(min=0, help="Interpolate between rows that are this close.")] = 2.0,
    clock_offset_s: Annotated[float, Option(help="Added to the survey's times.")] = 0.0,
    device: Annotated[str | None, Option(help="The one that was surveyed, if there are several.")] = None,
    timezone: Annotated[str | None, Option(help="Of dates that name none, such as Europe/Berlin.")] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, Option(help="For dates such as 01/02/2026.")] = None,
    encoding: Encoding = "utf-8",
    decimal: Decimal = None,
    force: Force = False,
) -> None:
    """A recording with labels from a CSV file of surveyed positions, joined by time."""
    from adapos import InputError, Recording, Site
    from adapos_training.importers.clock_times import Calendar
    from adapos_training.importers.destination import Destination
    from adapos_training.importers.survey_table import Survey

    if out.resolve() == recording.resolve():
        raise InputError(
            f"--out: inside {recording}, the result would count as one more part; name another folder"
        )
    name = recording.resolve().name.removesuffix(".npz") + "-labelled"
    destination = Destination(out, [name], [table, recording, site], force=force)
    survey = Survey.read(table, Calendar(timezone, date_order), encoding, decimal)
    loaded = Recording.load(recording, Site.load(site))
    label = partial(survey.label, loaded, max_gap_s=max_gap_s, clock_offset_s=clock_offset_s, device=device)
    _import_each([table], lambda _: label(), destination)


def _import_each(
    sources: Sequence[Path], convert: Callable[[Path], "Imported"], destination: "Destination"
) -> None:
    """Write each recording, and say what a user should know before training on it."""
    from adapos import InputError
    from adapos.inspection import inspect

    for source, path in zip(sources, destination.paths, strict=True):
        try:
            imported = convert(source)
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        _write_site(imported.recording.site, destination)
        imported.recording.save(path)
        found = inspect(imported.recording)
        unit = "taps" if found.domain == "cir" else "subcarriers"
        print(
            f"Wrote {path}: {found.snapshots:,} snapshots of {len(found.antennas)} antennas and "
            f"{found.length} {unit}, {found.labels:,} with labels."
        )
        for line in (*imported.notes, *(f"Warning: {finding.message}" for finding in found.findings)):
            print(f"  {line}")
        del imported  # before the next one takes as much memory again


def _write_site(site: "Site", destination: "Destination") -> bool:
    if written := destination.write_site(site):
        placed = sum(antenna.position_m is not None for antenna in site.antennas)
        arrays = len({antenna.array for antenna in site.antennas} - {None})
        antennas = f"{len(site.ids)} antennas, {placed} with positions, {arrays} array(s)"
        print(f"Wrote {destination.site_path}: {antennas}.")
    return written
