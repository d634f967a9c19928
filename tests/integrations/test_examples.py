import os
import re
import subprocess
import sys

import isolation
import pytest

pytestmark = pytest.mark.large

EXAMPLES = isolation.ROOT / "examples" / "training"


def run(name, *arguments, **variables):
    command = [sys.executable, EXAMPLES / name, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_learns(output):
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", output)]
    assert losses[-1] < 0.3, output  # Chance is 0.69.


def test_torch_example_learns_and_resumes(photos, tmp_path):
    run("train_torch.py", photos, tmp_path / "checkpoint", 1)
    output = run("train_torch.py", photos, tmp_path / "checkpoint", 5)
    assert output.startswith("resuming after step 6\nstep 10:")
    assert_learns(output)


def test_jax_example_learns_on_two_devices(photos):
    assert_learns(run("train_jax.py", photos, JAX_NUM_CPU_DEVICES="2"))


def test_keras_example_learns(photos):
    assert_learns(run("train_keras.py", photos, KERAS_BACKEND="jax"))


def test_lightning_example_learns(photos, tmp_path):
    assert_learns(run("train_lightning.py", photos, tmp_path, 5))
    assert (tmp_path / "latest.ckpt").exists()


def test_a_killed_torchrun_job_ends_with_the_same_weights():
    if not isolation.available():
        pytest.skip("torchrun's store listens on every interface, so it needs a network namespace")
    isolation.run_tests(isolation.ROOT / "tests" / "integrations" / "inside_torchrun.py")
