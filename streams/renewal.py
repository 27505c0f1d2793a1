"""After a change of encoder: old posts are encoded again, once a new one needs them."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from models.encoder import Encoder
from models.heads import Features
from storage.changes import Changes
from storage.rows import Score, Vectors
from storage.store import Store, listed
from streams.encoding import Encoded


class Stale(NamedTuple):
    author: int
    post: int


class Renewal:
    def __init__(self, store: Store, encoder: Encoder, window_posts: int) -> None:
        self._store = store
        self._version = encoder.version
        self._window_posts = window_posts
        self._unreadable: set[int] = set()
        self._renewed: set[int] = set()  # Authors.
        other = "SELECT 1 FROM features WHERE encoder_version != ? LIMIT 1"
        self._needed = bool(store.query(other, [self._version]))

    def stale(self, authors: Collection[int]) -> list[Stale]:
        """Of each timeline's latest window. A post whose edit or removal is waiting is left."""
        authors = set(authors) - self._renewed
        if not (self._needed and authors):
            return []
        theirs = f"author IN {listed(authors)}"
        found = self._store.query(
            f"""
            SELECT author, id FROM (
                SELECT author, id FROM scores WHERE {theirs} AND signals IS NOT NULL
                QUALIFY row_number() OVER (
                    PARTITION BY author, timeline_id ORDER BY timestamp DESC, id DESC) <= ?
            )
            WHERE id NOT IN (SELECT post FROM backlog) AND id IN (
                SELECT id FROM features WHERE {theirs} AND encoder_version != ?)
            """,
            [self._window_posts, self._version],
        )
        stale = [Stale(*row) for row in found if row[1] not in self._unreadable]
        self._renewed |= authors - {post.author for post in stale}
        return stale

    def recheck(self, authors: set[int]) -> None:
        """An edit or a removal may have brought an older post into their window."""
        self._renewed -= authors

    def texts(self, posts: Sequence[Stale]) -> dict[int, str]:
        full_text = "concat_ws(chr(10), nullif(title, ''), nullif(text, ''))"
        wanted = [stale.post for stale in posts]
        sql = f"SELECT id, {full_text} FROM posts WHERE id IN {listed(wanted)}"
        return dict.fromkeys(wanted, "") | dict(self._store.query(sql))

    def write(self, encoded: Mapping[int, Encoded], changes: Changes) -> None:
        """The scores stay as they were given. Only what later windows read of them changes."""
        for score in self._store.find(Score, "id", encoded.keys()):
            if isinstance(post := encoded[score.id], Features):
                changes.put(score.model_copy(update={"signals": post.signals.tobytes()}))
                changes.put(vectors_row(score.id, score.author, self._version, post))
            else:
                self._unreadable.add(score.id)


def vectors_row(post: int, author: int, encoder_version: str, features: Features) -> Vectors:
    vectors = features.vectors.tobytes()
    return Vectors(id=post, author=author, encoder_version=encoder_version, vectors=vectors)
