import re
from pathlib import Path

from adapos import Site
from adapos.model_file import ModelInfo

DOCS = Path(__file__).parents[2] / "docs"


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def test_the_example_site_file_is_valid():
    assert Site.model_validate_json(example("formats.md", "json")).array_names == ("north", "door")


def test_every_key_of_a_site_and_a_model_is_documented():
    page = (DOCS / "formats.md").read_text("utf-8")
    assert [key for key in (*Site.model_fields, *ModelInfo.model_fields) if f"`{key}" not in page] == []


def test_the_example_predictor_gains_from_more_antennas(capsys):
    names = {}
    exec(example("evaluation.md", "python"), names)
    assert names["evaluation"].by_antennas[8].mean < names["evaluation"].by_antennas[2].mean
    assert capsys.readouterr().out.endswith("true metres\n")
