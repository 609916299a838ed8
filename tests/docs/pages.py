"""Takes the Markdown pages apart."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
_COMMENT = re.compile(r"(^|\s)#.*")


@dataclass(frozen=True)
class Example:
    """One shell command, or a whole block in any other language."""

    language: str
    text: str
    last_named: str  # the last code span before its block, such as the file to save it as


def read(page):
    return PAGES[page].read_text("utf-8")


def prose(text):
    return _BLOCK.sub("", text)


def spans(text):
    """The inline code."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]


def examples(text):
    found = []
    for block in _BLOCK.finditer(text):
        language, body = block[1], dedent(block[2])
        last_named = ["", *spans(text[: block.start()])][-1]
        parts = _commands(body) if language == "sh" else [body]
        found += [Example(language, part, last_named) for part in parts]
    return found


def _commands(script):
    lines = _COMMENT.sub("", re.sub(r"\\\n\s*", "", script)).splitlines()
    return [line.strip() for line in lines if line.strip()]


def anchors(text):
    """Those that GitHub gives to the headings."""
    seen = []
    for heading in re.findall(r"^#+ (.*)", prose(text), re.MULTILINE):
        slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
        yield f"{slug}-{seen.count(slug)}" if slug in seen else slug
        seen.append(slug)


def links(text):
    """The file and the anchor of each link within the project. Either may be empty."""
    targets = re.findall(r"\]\(([^)\s]+)\)", prose(text))
    return [target.partition("#")[::2] for target in targets if "://" not in target]
