import os
import re
import shutil
import subprocess

import pytest
from prometheus_client import generate_latest

import streams.metrics  # noqa: F401
from tests.outside import BIN
from tests.posts import ROOT

RULES = ROOT / "deploy/prometheus/rules.yml"


def check(program, *arguments):
    if not shutil.which(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {program}")
    done = subprocess.run([program, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_the_alert_rules_are_valid_and_use_metrics_that_exist():
    used = set(re.findall(r"watershed_\w+", RULES.read_text()))
    exposed = {line.split()[0] for line in generate_latest().decode().splitlines()}
    assert used <= exposed
    check("promtool", "check", "rules", RULES)


def test_the_systemd_units_are_valid(tmp_path):
    for unit in (ROOT / "deploy/systemd").iterdir():
        installed = tmp_path / unit.name.replace("@", "@6066")
        installed.write_text(unit.read_text().replace("/opt/watershed/bin", str(BIN)))
        installed.chmod(0o644)
        assert installed.name not in check("systemd-analyze", "verify", installed).stderr
