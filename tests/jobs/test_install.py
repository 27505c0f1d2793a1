"""What a user installs runs outside the checkout, without torch."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.outside import BIN, Site, json_lines
from tests.posts import ROOT, SEVERE, labelled, post, write_jsonl


def call(*command, **options):
    subprocess.run([str(part) for part in command], check=True, **options)


def wheel(folder):
    call(BIN / "uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """Of a repository that holds the working tree as it would be committed."""
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        call("git", *step, cwd=folder)
    return f"watershed-monitor @ git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_demo_and_the_worker(source, tmp_path, broker):
    venv = tmp_path / "venv"
    call(BIN / "uv", "venv", "--quiet", "--python", sys.executable, venv)
    pins = ["--constraints", ROOT / "constraints.txt"]
    call(
        BIN / "uv",
        "pip",
        "install",
        "--quiet",
        "--python",
        venv,
        *pins,
        source(tmp_path / "source"),
    )
    assert not list(venv.glob("lib/*/site-packages/torch"))
    assert list(venv.glob("lib/*/site-packages/deploy/kafka/pom.xml"))

    with Site(tmp_path / "elsewhere", broker, programs=venv / "bin") as site:
        site.env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONPATH": os.devnull}
        assert json_lines(site.command("demo").stdout)
        file = write_jsonl(site.folder / "labelled", labelled(6))
        assert "The report is in" in site.command("backtest", file).stdout
        assert "torch extra" in site.command("train", file, "--out", "model", check=False).stderr
        site.worker()
        site.command("send", write_jsonl(site.folder / "posts", [post("a", 0, SEVERE)]))
        site.wait_for_count("alerts", 1)
