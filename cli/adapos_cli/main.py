"""The entry point. Each command imports what it needs when it runs, so that start-up is quick."""

import atexit
import gc
import io
import sys

import typer

from adapos_cli.compare import compare
from adapos_cli.demo import demo
from adapos_cli.evaluate import evaluate
from adapos_cli.importing import importing
from adapos_cli.inspection import inspect
from adapos_cli.locate import locate
from adapos_cli.replay import replay
from adapos_cli.serve import serve
from adapos_cli.simulate import simulate
from adapos_cli.train import export, train

app = typer.Typer(
    help="Radio positioning from whichever antennas work right now.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(simulate)
app.add_typer(importing, name="import")
app.command()(inspect)
app.command()(train)
app.command()(export)
app.command()(evaluate)
app.command()(compare)
app.command()(locate)
app.command()(serve)
app.command()(replay)

_TRAINING_PACKAGES = {
    *("torch", "scipy", "onnx", "onnxscript", "matplotlib", "jinja2"),
    *("dateutil", "google_crc32c", "h5py", "pymatreader"),
}


def main() -> None:
    """Run a command. A user's mistake ends with its cause and status 1, and no traceback."""
    atexit.register(gc.freeze)  # else Python looks through all that was imported for garbage, as it ends
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack the letters of an id
    try:
        app()
    except Exception as error:
        from adapos.errors import AdaPosError

        if isinstance(error, ModuleNotFoundError) and error.name in _TRAINING_PACKAGES:
            sys.exit(
                f"error: this needs {error.name}; install adapos with its train extra: pip install '.[train]'"
            )
        if isinstance(error, AdaPosError | OSError):
            sys.exit(f"error: {error}")
        raise
