"""Scoring any predictor against true positions, on the antenna subsets that every model meets.

def predict(recording, keep):   # keep [snapshots, antennas] is false for links that must not be read
    return positions            # [snapshots, 2], NaN for no fix

score(predict, recording, affine=True).by_antennas[8].mean
score(Locator(path).locate_recording, recording, affine=False).as_dict()
"""

from adapos.scoring.affine import Affine
from adapos.scoring.comparison import Comparison, compare
from adapos.scoring.evaluation import Evaluation, Predictor, score
from adapos.scoring.figures import Figures, Scored, score_positions
from adapos.scoring.neighbourhoods import ChartQuality, chart_quality
from adapos.scoring.subsets import Subsets, usual_counts

__all__ = [
    "Affine",
    "ChartQuality",
    "Comparison",
    "Evaluation",
    "Figures",
    "Predictor",
    "Scored",
    "Subsets",
    "chart_quality",
    "compare",
    "score",
    "score_positions",
    "usual_counts",
]
