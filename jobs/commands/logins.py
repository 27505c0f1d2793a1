import sys
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Who may sign in to the console.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(name: Name) -> None:
    """Add a login, or change its password. The password is asked for, or read from a pipe."""
    from jobs.terminal import err
    from storage import logins
    from streams.settings import Settings

    folder = Settings.load().folder
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    logins.set_password(folder, name, password)
    err.print(f"{name} can sign in.")


@app.command()
def remove(name: Name) -> None:
    """Remove a login, and sign it out at once."""
    from storage import logins
    from streams.settings import Settings

    logins.remove(Settings.load().folder, name)


@app.command("list")
def list_() -> None:
    """Show the logins."""
    from storage import logins
    from streams.settings import Settings

    for name in logins.names(Settings.load().folder):
        print(name)


@app.command()
def token() -> None:
    """Show the bearer token with which a program may send events over HTTP."""
    from streams.console.events import token_of
    from streams.settings import Settings

    print(token_of(Settings.load()))
