"""Settings, from the environment and then from ``watershed.toml``."""

import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import (
    Field,
    FilePath,
    HttpUrl,
    Secret,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from storage.errors import WatershedError
from storage.folder import DataFolder

LOCAL_BROKER = "127.0.0.1:9092"
NEVER = "off"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WATERSHED_", toml_file="watershed.toml", env_ignore_empty=True, frozen=True
    )

    data: Path = Path("watershed-data")
    model: Path | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: int | None = Field(default=None, ge=1)
    tick_posts: int = Field(default=256, ge=1)
    change_threshold: float | None = Field(default=None, gt=0, lt=1)
    severity_threshold: float | None = Field(default=None, gt=0, lt=1)

    window_posts: int = Field(default=122, ge=1)
    window_days: float = Field(default=60, gt=0)
    cooldown_hours: float = Field(default=24, ge=0)
    backfill_hours: float = Field(default=24, gt=0)
    user_severity: Literal["highest", "vote"] = "highest"

    consent: Literal["opt-out", "opt-in"] = "opt-out"
    retention_days: float = Field(default=90, gt=0, le=100_000)

    snapshot_cron: str = "0 2 * * *"
    retrain_timeline_cron: str = "10 2 * * *"
    retrain_hierarchy_cron: str = "0 3 * * *"
    drift_cron: str = "0 6 * * *"
    snapshots_kept: int = Field(default=3, ge=1)
    snapshot_days: float = Field(default=7, gt=0, le=100_000)
    seed: int = Field(default=0, ge=0, lt=2**32)
    hierarchy_encoder: str | None = None

    console_host: str = "127.0.0.1"
    console_port: int = Field(default=8040, ge=1, le=65535)
    console_url: HttpUrl | None = None
    claim_minutes: float = Field(default=60, gt=0)
    remind_minutes: float = Field(default=15, gt=0)
    sample_size: int = Field(default=5, ge=0, le=100)
    webhook_url: Secret[HttpUrl] | None = None
    slack_url: Secret[HttpUrl] | None = None
    webhook_secret: SecretStr | None = None
    events_token: SecretStr | None = Field(default=None, min_length=16)
    discourse_secret: SecretStr | None = Field(default=None, min_length=12)
    discourse_private: bool = False

    broker: str = LOCAL_BROKER
    prefix: str = Field(default="watershed", pattern=r"^[A-Za-z0-9._-]+$")
    partitions: int = Field(default=4, ge=1)
    topic_retention_days: float = Field(default=7, gt=0)
    compaction_hours: float = Field(default=6, gt=0)
    session_timeout_seconds: float = Field(default=10, ge=6, le=60)

    tls: bool = False
    tls_ca: FilePath | None = None
    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None

    web_host: str = "127.0.0.1"
    web_port: int | None = Field(default=None, ge=1, le=65535)
    stall_seconds: float = Field(default=120, gt=0)

    @property
    def folder(self) -> DataFolder:
        return DataFolder(self.data.expanduser().absolute())

    @property
    def brokers(self) -> list[str]:
        return [address.strip() for address in self.broker.split(",")]

    @property
    def snapshot_limits(self) -> tuple[int, float]:
        return self.snapshots_kept, min(self.snapshot_days, self.retention_days)

    @field_validator(
        "snapshot_cron", "retrain_timeline_cron", "retrain_hierarchy_cron", "drift_cron"
    )
    @classmethod
    def _is_cron(cls, expression: str) -> str:
        try:
            if expression != NEVER:
                next(CronSim(expression, datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            raise ValueError(f"should be like '0 2 * * *', or {NEVER}. {error}") from None
        return expression

    @field_validator("broker")
    @classmethod
    def _is_host_and_port(cls, broker: str) -> str:
        if not all(re.fullmatch(r"[^/\s]+:\d{1,5}", part.strip()) for part in broker.split(",")):
            raise ValueError("should be host:port, or several with commas between")
        return broker

    @model_validator(mode="after")
    def _has_whole_pairs(self) -> Self:
        if bool(self.sasl_username) != bool(self.sasl_password):
            raise ValueError("sasl_username and sasl_password go together")
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("webhook_url needs a webhook_secret, to sign its notices")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls)

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """A flag that is not None outranks the environment."""
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except tomllib.TOMLDecodeError as error:
            raise WatershedError(f"watershed.toml is not valid TOML: {error}") from None
        except ValidationError as error:
            problems = (
                ": ".join([*(f"WATERSHED_{name}".upper() for name in p["loc"]), p["msg"]])
                for p in error.errors(include_input=False)
            )
            raise WatershedError(f"Bad setting. {'; '.join(problems)}") from None
