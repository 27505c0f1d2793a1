from typing import Annotated

import typer


def forget(
    user: Annotated[str, typer.Argument(metavar="USER", help="The person's user_id.")],
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask first.")] = False,
) -> None:
    """Erase a person, and ignore their posts until they consent again."""
    from jobs.erasure import erase
    from jobs.terminal import err, inert
    from streams.settings import Settings

    settings = Settings.load()
    if not yes:
        typer.confirm(f"Erase {inert(user)}? This can't be undone.", abort=True, err=True)
    err.print(erase(settings, user))
