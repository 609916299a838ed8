"""Someone who follows a page from top to bottom, in the current folder."""

import json
import re
import shlex
import shutil
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest.mock import patch

from adapos import Locator
from adapos.model_file import EMBEDDED_MODEL
from adapos_service.server import Server
from tests.cli.averaging_model import run_adapos, write_model
from tests.docs.pages import examples, read
from tests.programs import output

SKIPPED = {
    r"scripts/|python3 -m venv|pip install": "It installs packages. .ci/run does that, with a wheel too",
    r"sionna-venv/": "Sionna is no dependency. Its files have stand-ins",
    r"python -m benchmarks|schemathesis|adapos (simulate|train) (long|wide)": "It takes minutes",
    r"python examples/own_method": "tests/training/paper/test_research_example.py runs it",
    r"torchrun": "tests/training/test_team.py starts the processes, which is slow",
    r"docker|kubectl|deploy/|sudo deploy/": "It needs a container engine or a cluster. See tests/deploy",
    r"pytest": "It is this suite",
}
"""How the shell commands start that are not run, and why."""

NOT_PROGRAMS = {"text": "a synopsis or an output", "promql": "queries, which need Prometheus"}

_USUAL_ADDRESS = "127.0.0.1:8000"
_PLAIN_PROGRAMS = ("mkdir", "mv", "cp", "curl")
_CURL = """curl() { command curl --silent --show-error --fail --noproxy '*' "$@"; }; """


def to_run(page):
    return [
        example
        for example in examples(read(page))
        if example.language not in NOT_PROGRAMS
        and not (example.language == "sh" and re.match("|".join(SKIPPED), example.text))
    ]


class _WouldTrainError(Exception):
    pass


class Reader(ExitStack):
    """Runs a page's examples in order, and fails if one does.

    `adapos` runs in this process, which spares each command its imports. A server takes a free port, and runs
    until the next one starts. Unless `steps` is set, `adapos train` stops once it has read its options and
    recordings, and a stand-in is written.
    """

    def __init__(self, page, capsys):
        super().__init__()
        self.left = to_run(page)
        self.steps = None
        self.names = {}
        """The variables of the Python blocks."""
        self._capsys = capsys
        self._address = None
        self._serving = self.enter_context(ExitStack())
        self.enter_context(patch.object(Server, "run_as_process", lambda server: self._serve(server)))

    def follow(self, until=None):
        """What is printed up to the example that holds `until`, or up to the end of the page."""
        printed = ""
        while self.left and not (until and until in self.left[0].text):
            example = self.left.pop(0)
            match example.language:
                case "sh":
                    printed += self.run(example.text)
                case "python":
                    exec(self._addressed(example.text), self.names)
                    printed += self._capsys.readouterr().out
                case "csv":
                    Path(example.last_named).write_text(example.text)
                case "json":
                    json.loads(example.text)
                case other:
                    raise AssertionError(f"run blocks of {other!r} here, or list them in NOT_PROGRAMS")
        assert self.left or not until, f"the page has no example with {until!r}"
        return printed

    def run(self, command):
        """What one shell command prints."""
        program, *arguments = shlex.split(command := self._addressed(command))
        if program != "adapos":
            assert program in _PLAIN_PROGRAMS, f"run {command!r} here, or give a reason in SKIPPED"
            return output("bash", "-c", _CURL + command)
        match arguments[0]:
            case "serve":
                self.stop_server()
                arguments += ["--port", 0]
            case "replay":
                arguments += ["--url", self._addressed(f"http://{_USUAL_ADDRESS}")]
            case "simulate":
                arguments += ["--snapshots", 200]
            case "train" if self.steps:
                arguments += ["--steps", self.steps, "--width", 16, "--layers", 1]
            case "train":
                return self._stand_in_for_training(arguments)
        return self._adapos(arguments)

    def stop_server(self):
        self._serving.close()
        self._address = None

    def _adapos(self, arguments):
        ended = run_adapos(self._capsys, *arguments)
        assert ended.error is None, f"adapos {arguments}: {ended.error}"
        return ended.out

    def _addressed(self, text):
        assert self._address or _USUAL_ADDRESS not in text, f"no server has been started for {text!r}"
        return text.replace(_USUAL_ADDRESS, self._address or "")

    def _serve(self, server):
        thread = threading.Thread(target=server.run)
        thread.start()
        self._serving.callback(thread.join)
        self._serving.callback(server.stop)
        self._address = server.local_url.removeprefix("http://")
        self.run(f"curl http://{_USUAL_ADDRESS}/readyz")

    def _stand_in_for_training(self, arguments):
        with (
            patch("adapos_training.fit.fit", side_effect=_WouldTrainError) as fit,
            suppress(_WouldTrainError),
        ):
            self._adapos(arguments)
        site, out = fit.call_args.args[0].site, arguments[arguments.index("--out") + 1]
        if site.ids == Locator().site.ids:
            shutil.copy(EMBEDDED_MODEL, out)
        else:
            write_model(out, site)
        return ""
