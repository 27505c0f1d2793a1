from contextlib import closing
from datetime import UTC, datetime

import pytest

from storage.cache import Cache
from storage.changes import Changes
from storage.rows import Post, Task, User
from storage.store import Store

NOW = datetime.now(UTC)


def task(number):
    fields = {"post": number, "post_id": "p", "arrived_at": NOW, "timestamp": NOW}
    return Task(id=number, author=0, action="score", **fields)


def commit(cache, offset, *rows, removed=()):
    changes = Changes()
    for row in rows:
        changes.put(row)
    for kind, number in removed:
        changes.remove(kind, number)
    cache.apply(changes, offset)


@pytest.fixture
def cache(tmp_path):
    with closing(Cache(tmp_path)) as cache:
        commit(cache, 1, User(id=0, user_id="ana"), User(id=1, user_id="ben"), task(0), task(1))
        cache.catch_up()
        yield cache


def test_lookups_and_sql_see_what_waits(cache):
    newer = User(id=0, user_id="ana", severity="severe")
    post = Post(id=7, author=0, user_id="ana", post_id="p", arrived_at=NOW)
    commit(cache, 2, newer, post, task(2), removed=[(User, 1), (Task, 0)])
    for _ in ("waiting", "written"):
        assert cache.find(User, "user_id", ["ana", "ben"]) == [newer]
        assert cache.find(User, "id", [0, 1]) == [newer]
        assert cache.post_ids([(0, "p"), (1, "p")]) == [7]
        assert (cache.first_tasks(1), cache.first_tasks(5)) == ([1], [1, 2])
        assert cache.first_tasks_of({0, 1}, 1) == {0: [1], 1: []}
        assert cache.first_tasks_of({0}, 5) == {0: [1, 2]}
        assert cache.rows(User) == [newer]


def test_authors_and_first_tasks_follow_each_commit(cache):
    assert (cache.authors(["ana", "cy"]), cache.first_tasks(5)) == ({"ana": 0}, [0, 1])
    commit(cache, 2, User(id=2, user_id="cy"), task(2), removed=[(Task, 0)])
    assert (cache.authors(["ana", "cy"]), cache.first_tasks(5)) == ({"ana": 0, "cy": 2}, [1, 2])
    commit(cache, 3, removed=[(User, 0), (User, 1)])
    commit(cache, 4, User(id=3, user_id="ana"))
    assert (cache.authors(["ana", "ben"]), cache.first_tasks(5)) == ({"ana": 3}, [1, 2])


def test_a_change_that_is_never_committed_does_not_reach_it(cache):
    commit(cache, 2, Post(id=7, author=0, user_id="ana", post_id="p", arrived_at=NOW))
    [found] = cache.find(Post, "id", [7])
    found.digests.append("not committed")
    found.deleted = True
    assert cache.query("SELECT digests, deleted FROM posts") == [([], False)]


def test_what_never_got_written_is_still_ahead_of_the_stored_offset(cache, tmp_path):
    commit(cache, 2, User(id=2, user_id="cy"))
    cache.close()
    with closing(Store(tmp_path)) as store:
        assert (store.state_offset(), len(store.rows(User))) == (1, 2)


def test_an_erasure_that_waited_still_has_the_file_rewritten(cache):
    commit(cache, 2, removed=[(User, 1)])
    commit(cache, 3, task(2))
    assert cache.scrub()
    assert cache.state_offset() == 3
