"""Run by test_examples.py, in a network namespace."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import isolation
import torch

EPOCHS, STEPS = 40, 3


def launch(photos, checkpoint):
    assert isolation.inside()
    (port,) = isolation.free_ports(1)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2),
        *("--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", "--master-port", port),
        *(isolation.ROOT / "examples/training/train_torchrun.py", photos, checkpoint, EPOCHS),
    ]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.Popen(
        list(map(str, command)), env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


def finish(job):
    output, _ = job.communicate()
    assert job.returncode == 0
    return output


def test_killed_and_restarted_equals_left_alone(photos, tmp_path):
    finish(launch(photos, tmp_path / "alone"))

    with launch(photos, tmp_path / "killed") as job:
        assert any(line.startswith("step 10:") for line in job.stdout)
        ranks = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        for pid in [*map(int, ranks), job.pid]:
            os.kill(pid, signal.SIGKILL)
    assert len(ranks) == 2
    output = finish(launch(photos, tmp_path / "killed"))
    assert 10 <= int(re.search(r"resuming after step (\d+)", output)[1]) < EPOCHS * STEPS

    alone, killed = (torch.load(tmp_path / name) for name in ("alone", "killed"))
    assert alone["step"] == killed["step"] == EPOCHS * STEPS
    torch.testing.assert_close(killed["model"], alone["model"], rtol=0, atol=0)
