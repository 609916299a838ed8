"""What a recording holds, and what is wrong with it, found without training.

inspection = inspect(Recording.load("drive.npz", site))
for finding in inspection.findings:
    print(finding.kind, finding.message)
"""

from adapos.inspection.overview import Inspection, inspect
from adapos.inspection.sample import Finding

__all__ = ["Finding", "Inspection", "inspect"]
