import typer


def doctor() -> None:
    """Check the set-up. Exits with 1 if something is broken."""
    from jobs.checks import run_checks
    from jobs.terminal import inert, out
    from streams.settings import Settings

    styles = {"ok": "green", "note": "yellow", "FAIL": "bold red"}
    failed = False
    for check in run_checks(Settings.load()):
        out.print(f"{check.verdict:<5}", style=styles[check.verdict], end="")
        out.print(f"{check.subject:<12} {inert(check.detail)}", soft_wrap=True)
        failed |= check.verdict == "FAIL"
    raise typer.Exit(failed)
