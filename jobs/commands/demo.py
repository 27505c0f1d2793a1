import shlex
import shutil
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "sample" / "posts.csv"


def demo() -> None:
    """Play a sample of fictional posts, and show its alerts."""
    from platformdirs import user_cache_path

    from jobs.playback import play_file
    from jobs.terminal import AlertPrinter, err
    from storage.files import EventFile
    from streams.settings import Settings

    folder = user_cache_path("watershed") / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    settings = Settings.load().model_copy(update={"data": folder, "consent": "opt-out"})
    err.print("Thirty fictional people on a peer-support forum. Their posts are model-written.\n")
    play_file(EventFile(SAMPLE), settings, AlertPrinter())
    query = "SELECT user_id, label, text FROM alerts JOIN posts USING (user_id, post_id)"
    err.print(
        "\nAn alert asks a person to take a look. It is not a diagnosis. To read those posts:\n"
        f'  WATERSHED_DATA={shlex.quote(str(folder))} watershed sql "{query}"'
    )
