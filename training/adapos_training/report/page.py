"""Fills the report's template."""

from importlib.resources import files

import jinja2

from adapos.scoring import Evaluation
from adapos.site import Site
from adapos_training.report.plots import draw_plots


def render_report(evaluation: Evaluation, site: Site, facts: dict[str, str]) -> str:
    """The page. `facts` say what was scored, such as {"Model": "hall.onnx"}."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(evaluation=evaluation, site=site, facts=facts, plots=draw_plots(evaluation, site))
