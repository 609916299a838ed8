import re
import tomllib

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, links, read


@pytest.mark.parametrize("page", PAGES)
def test_every_link_and_anchor_resolves(page):
    def resolves(file, anchor):
        target = PAGES[page].parent / file if file else PAGES[page]
        return target.exists() and (not anchor or anchor in anchors(target.read_text("utf-8")))

    assert [link for link in links(read(page)) if not resolves(*link)] == []


def test_anchors_are_made_as_on_github():
    text = "# Taps, `cfr` and 5G\n```sh\n# a comment\n```\n## Errors\n## Errors\n"
    assert list(anchors(text)) == ["taps-cfr-and-5g", "errors", "errors-1"]


def test_the_readme_lists_every_page():
    listed = {ROOT / file for file, _ in links(read("README.md"))}
    assert {page for page, path in PAGES.items() if path not in listed} == {"README.md"}


def test_the_changelog_and_the_citation_are_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"(?m)^## (.*)", read("CHANGELOG.md"))[1] == version
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
