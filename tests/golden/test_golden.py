"""The same seed gives the batches that release 0.1.0 gave."""

import json
from pathlib import Path

import pytest
from golden.pipelines import PIPELINES, digest

DIGESTS = json.loads(Path(__file__).with_name("digests.json").read_text())


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_gives_what_it_gave_when_released(name, threads):
    assert digest(name, threads=threads) == DIGESTS[name]
