"""What the pages say of the command line, beside the command line itself."""

import re
from contextlib import suppress

import pytest
from typer.main import get_command

from adapos_cli.main import app
from tests.docs.pages import PAGES, ROOT, examples, links, read, spans

OF_OTHER_PROGRAMS = {"--help", "--target"}


def leaves(command, name=""):
    if not hasattr(command, "commands"):
        return {name.strip(): command}
    return {
        k: v for word, inner in command.commands.items() for k, v in leaves(inner, f"{name} {word}").items()
    }


COMMANDS = leaves(get_command(app))


def options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def names(parameter):
    return [name for name in (*parameter.opts, *parameter.secondary_opts) if name.startswith("--")]


def options_of(start):
    """Those of all the commands whose name starts so."""
    chosen = [command for name, command in COMMANDS.items() if name.startswith(start)]
    return {name for command in chosen for parameter in command.params for name in names(parameter)}


def section(command):
    return read("commands.md").partition(f"\n## adapos {command}\n")[2].partition("\n## ")[0]


def test_the_reference_has_each_command_and_no_other():
    assert sorted(re.findall(r"(?m)^## adapos (.*)", read("commands.md"))) == sorted(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_synopsis_is_the_commands_own(command):
    def shown(parameter):
        either = " | ".join(names(parameter))
        return parameter.metavar if not either else either if parameter.required else f"[{either}]"

    expected = " ".join(["adapos", command, *map(shown, COMMANDS[command].params)])
    assert " ".join(examples(section(command))[0].text.split()) == expected


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_is_explained_in_the_reference_or_one_link_away(command):
    own = section(command)
    linked = "".join(read(file) for file, _ in links(own) if file)
    explained = options(" ".join(spans(own)) + linked)
    flags = [names(parameter) for parameter in COMMANDS[command].params]
    assert [either for either in flags if either and not explained.intersection(either)] == []


@pytest.mark.parametrize("command", ["demo", "simulate", "replay"])
def test_the_defaults_are_the_commands_own(command):
    def plain(default):
        with suppress(ValueError):
            return float(default.replace(",", ""))
        return default.strip("`").lower()

    stated = {}
    for flags, cell in re.findall(r"(?m)^\| (`--.*?) \|.*\|(.*)\|$", section(command)):
        row = spans(flags)
        stated |= dict(zip(row, cell.strip().split(", ", len(row) - 1), strict=False))
    true = {}
    for parameter in COMMANDS[command].params:
        in_help = re.search(r"\[default: (.*)\]", parameter.help or "")
        if parameter.opts[0] in stated and not parameter.is_flag:
            true[parameter.opts[0]] = in_help[1] if in_help else parameter.default
    assert true
    assert {name: plain(stated[name]) for name in true} == {
        name: plain("" if default is None else str(default)) for name, default in true.items()
    }


def options_of_scripts(text):
    """Those of the benchmarks and examples that a page names. Typer makes `--a-b` of a parameter `a_b`."""
    found = set()
    for name in re.findall(r"\b(?:benchmarks|examples)(?:[./]\w+)+", text):
        path = ROOT / name.removesuffix(".py").replace(".", "/")
        for file in filter(lambda file: file.exists(), (path.with_suffix(".py"), path / "__main__.py")):
            source = file.read_text("utf-8")
            words = [word.replace("_", "-") for word in re.findall(r"(\w+): ", source)]
            found |= options(source) | {f"--{no}{word}" for word in words for no in ("", "no-")}
    return found


@pytest.mark.parametrize("page", PAGES)
def test_every_option_that_a_page_names_exists(page):
    text = read(page)
    commands = [example.text for example in examples(text) if example.language == "sh"]
    any_command = "|".join([*COMMANDS, "import"])
    wrong = []
    for code in (*commands, *spans(text)):
        if called := re.search(rf"(?:^|\badapos |--rm train )({any_command})( .*)", code):
            wrong += [(called[1], name) for name in options(called[2]) - options_of(called[1]) - {"--help"}]
        elif code.startswith("--"):
            known = options_of("") | options_of_scripts(text) | options(" ".join(commands))
            wrong += options(code) - known - OF_OTHER_PROGRAMS
        elif called := re.match(r"adapos ([a-z]\w*)", code):
            wrong += [] if re.fullmatch(any_command, called[1]) or code[7:] in COMMANDS else [code]
    assert wrong == []


def test_every_variable_that_a_page_names_is_read():
    read_by_commands = {parameter.envvar for command in COMMANDS.values() for parameter in command.params}
    read_by_compose = set(re.findall(r"\$\{(ADAPOS_\w+)", (ROOT / "docker-compose.yml").read_text()))
    named = {name for page in PAGES for name in re.findall(r"\bADAPOS_[A-Z_]+", read(page))}
    assert "ADAPOS_API_KEY" in named
    assert named - read_by_commands - read_by_compose == set()
