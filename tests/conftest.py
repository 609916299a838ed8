"""Settings for the whole suite."""

import os

# The tests' networks are tiny, and threads that wait for each other crawl on a busy machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from hypothesis import settings

import adapos  # noqa: F401 - before any test imports ONNX Runtime, whose telemetry it switches off

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
