"""`advlab doctor` passes on a sound device, and names what is wrong on a faulty one."""

import os
import subprocess
import sys

import pytest

from advlab import ROOT, cli, doctor
from advlab.accelerate.cpu import CpuPath


@pytest.mark.long
def test_it_passes_without_a_network_or_streamlit(tmp_path):
    program = "import sys; sys.modules['streamlit'] = None; from advlab import cli; cli.main(['doctor'])"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, env=offline, text=True)
    assert printed.endswith("All checks passed.\n")
    assert printed.count("\nok ") >= 20


@pytest.mark.parametrize(
    ("faulty", "failing"),
    [("exact_logits", ["PGD:", "only queries", "Defences:"]), ("fast_logits", ["gradient:", "PGD:", "Evaluation:"])],
)
def test_a_device_that_computes_wrongly_fails_its_checks(monkeypatch, capsys, faulty, failing):
    checks, sound = doctor._checks, getattr(CpuPath, faulty)
    monkeypatch.setattr(doctor, "_checks", lambda *given: (one for one in checks(*given) if "ResNet" not in one[0]))
    monkeypatch.setattr(CpuPath, faulty, lambda *given: sound(*given).roll(1, 1))
    with pytest.raises(SystemExit, match="1"):
        cli.main(["doctor", "--device", "cpu"])
    failures = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert [name for name in failing if not any(name in line for line in failures)] == []
