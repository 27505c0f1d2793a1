"""What the commands print. Results go to stdout, and all else to stderr."""

import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from storage.alerts import Alert

out = Console(highlight=False, markup=False, emoji=False)
err = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_STYLES = {"severe": "bold red", "moderate": "yellow", "worsening": "magenta", "improving": "green"}


def inert(value: object) -> str:
    """Users' text, with nothing left in it that a terminal would obey."""
    return _CONTROL.sub(" ", str(value))


def progress_bar() -> Progress:
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=err,
        transient=True,
        disable=not err.is_terminal,
        # Alerts for the same terminal go above the bar. Alerts for a pipe go to the pipe.
        redirect_stdout=sys.stdout.isatty(),
    )


class AlertPrinter:
    """JSON lines for a pipe, and for a terminal a table that grows as alerts come."""

    def __init__(self) -> None:
        self.count = 0
        self._table = sys.stdout.isatty()

    def __call__(self, alerts: Iterable[Alert]) -> None:
        for alert in alerts:
            if not self._table:
                print(alert.to_json())
            else:
                with out.capture() as rows:  # Only what goes through print lands above the bar.
                    if not self.count:
                        out.print(_HEADINGS, style="bold")
                    out.print(_alert_row(alert), soft_wrap=True)
                print(rows.get(), end="")
            self.count += 1
        sys.stdout.flush()


def _alert_row(alert: Alert) -> Text:
    what = f"{alert.label}, {alert.direction}" if alert.direction else f"{alert.label} risk"
    row = _row(
        f"{alert.timestamp:%Y-%m-%d %H:%M}",
        inert(alert.user_id),
        inert(alert.post_id),
        what,
        f"{alert.probability:.2f}" + " in hindsight" * bool(alert.hindsight),
    )
    return Text(row, _STYLES[alert.direction or alert.label])


def _row(time: str, person: str, post: str, what: str, probability: str) -> str:
    return f"{time:<16}  {person:<14}  {post:<12}  {what:<21}  {probability}"


_HEADINGS = _row("Written (UTC)", "Person", "Post", "Alert", "P")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
