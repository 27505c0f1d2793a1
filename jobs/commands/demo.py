import secrets
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jobs.commands.console import Port

if TYPE_CHECKING:
    from streams.settings import Settings

SAMPLE = Path(__file__).parent.parent / "sample" / "posts.csv"


def demo(
    console: Annotated[
        bool | None,
        typer.Option("--console/--no-console", help="Then serve the console. Default: ask."),
    ] = None,
    port: Port = None,
) -> None:
    """Play a sample of fictional posts, and show its alerts."""
    from platformdirs import user_cache_path

    from jobs.playback import play_file
    from jobs.terminal import AlertPrinter, err
    from storage.files import EventFile
    from streams.settings import Settings

    folder = user_cache_path("watershed") / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    # Fictional people must never reach real responders.
    own = dict.fromkeys(("webhook_url", "slack_url", "console_url"))
    settings = Settings.load(console_port=port).model_copy(
        update=own | {"data": folder, "consent": "opt-out", "console_host": "127.0.0.1"}
    )
    err.print("Thirty fictional people on a peer-support forum. Their posts are model-written.\n")
    play_file(EventFile(SAMPLE), settings, AlertPrinter())
    query = "SELECT user_id, label, text FROM alerts JOIN posts USING (user_id, post_id)"
    err.print(
        "\nAn alert asks a person to take a look. It is not a diagnosis. To read those posts:\n"
        f'  WATERSHED_DATA={shlex.quote(str(folder))} watershed sql "{query}"'
    )
    if console is None and sys.stdin.isatty() and sys.stdout.isatty():
        console = typer.confirm("\nOpen the responders' console on this sample?", err=True)
    if console:
        _serve(settings)
    else:
        err.print("To review them as a responder would:\n  watershed demo --console")


def _serve(settings: "Settings") -> None:
    from jobs.site import run_console
    from jobs.supervisor import stop_signal
    from jobs.terminal import err
    from storage import logins
    from streams.embedded import embedded_monitor, serve

    logins.set_password(settings.folder, "demo", password := secrets.token_urlsafe(9))
    err.print(f"\nSign in as demo, with the password {password}\nCtrl-C stops it.")
    with embedded_monitor(settings, lambda _: None) as monitor:
        run_console(settings, lambda: serve(monitor, settings, stop_signal()))
