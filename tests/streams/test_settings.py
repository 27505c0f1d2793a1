import re

import pytest

from storage.errors import WatershedError
from streams.settings import Settings
from tests.posts import ROOT


def test_the_environment_outranks_the_file(tmp_path, monkeypatch):
    (tmp_path / "watershed.toml").write_text('prefix = "file"\nwindow_posts = 5\n')
    monkeypatch.setenv("WATERSHED_PREFIX", "environment")
    settings = Settings.load()
    assert (settings.prefix, settings.window_posts) == ("environment", 5)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('device = "gpu"', "WATERSHED_DEVICE: Input should be 'auto'"),
        ('broker = "kafka://host"', "host:port"),
        ("retension_days = 3", "WATERSHED_RETENSION_DAYS"),
        ('sasl_password = "hunter2"', "go together"),
        ("prefix =", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, toml, message):
    (tmp_path / "watershed.toml").write_text(toml)
    with pytest.raises(WatershedError, match=message) as error:
        Settings.load()
    assert "hunter2" not in str(error.value)


def test_the_docs_list_exactly_the_settings():
    listed = re.findall(r"^\| `(\w+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(Settings.model_fields)
