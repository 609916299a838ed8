"""The folder that an import fills: `site.json`, and one recording for each source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adapos.errors import InputError
from adapos.recording import Recording
from adapos.site import Site


@dataclass(frozen=True)
class Imported:
    """One source as a recording, and what the user should know about the conversion."""

    recording: Recording
    notes: list[str] = field(default_factory=list)


class Destination:
    """Refuses, before the slow work, to replace any file. `force` allows it, but never for an input."""

    def __init__(self, folder: Path, names: Sequence[str], inputs: Sequence[Path], *, force: bool) -> None:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--out: {folder} is a file; name a folder")
        # Some file systems do not tell case apart.
        if twice := [name for name, count in Counter(map(str.casefold, names)).items() if count > 1]:
            raise InputError(f"two sources would both become {twice[0]}.npz; rename one")
        self._inputs, self._force, self._has_site = inputs, force, False
        self.site_path = folder / "site.json"
        self.paths = [folder / f"{name}.npz" for name in names]
        for path in self.paths:
            self._check(path, "is already there")

    def check_site(self, site: Site) -> None:
        """A site file that is already there and says the same is kept, so that a folder can be added to."""
        self._has_site = self._holds(site)
        if not self._has_site:
            self._check(self.site_path, "is already there, and differs from this import's")

    def write_site(self, site: Site) -> bool:
        """False if the folder already has it."""
        if not self._has_site:
            self.check_site(site)
        if self._has_site:
            return False
        site.save(self.site_path)
        self._has_site = True
        return True

    def _holds(self, site: Site) -> bool:
        try:
            there = Site.load(self.site_path)
        except InputError:
            return False
        if site.device_height_m is None:
            return there.changed(device_height_m=None) == site
        return there == site

    def _check(self, path: Path, fault: str) -> None:
        if not path.exists() and not path.is_symlink():
            return
        if path.is_dir():
            raise InputError(f"{path} is a folder, where this import would write a file")
        if path.exists() and any(source.exists() and source.samefile(path) for source in self._inputs):
            raise InputError(f"{path} is an input of this command; name another folder with --out")
        if not self._force:
            raise InputError(f"{path} {fault}; name another folder, or replace it with --force")
