import json

import pytest

from storage.errors import WatershedError
from storage.events import LabelEvent, Rejection
from storage.files import EventFile

TEXT = "I\u2019m at the café, at last"
HEADER = "user_id,post_id,timestamp,text\n"
CLEAN = f'{HEADER}007,1,2026-03-01T09:00:00Z,"{TEXT}"\n'
AS_JSON = {"user_id": "007", "post_id": 1, "timestamp": "2026-03-01T09:00:00Z", "text": TEXT}


def read(tmp_path, content, labels=False):
    path = tmp_path / "posts.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [delivery for record in EventFile(path, labels) for delivery in record]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"Forum export\n\n{CLEAN},,,\n\n",
        f"User ID;Post ID;Timestamp;Text\n007;1;2026-03-01 09:00;{TEXT}\n",
        f"text\ttimestamp\tpost_id\tuser_id\tlikes\n{TEXT}\t1772355600\t1\t007\t\n",
        f'user_id, post_id, timestamp, text\n007, 1, 2026-03-01T09:00:00Z, "{TEXT}"',
        "\n" + json.dumps(AS_JSON) + "\r\n\n",
        json.dumps(AS_JSON, ensure_ascii=False).encode("utf-16"),
    ],
    ids=range(11),
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    [clean], [other] = read(tmp_path, CLEAN), read(tmp_path, content)
    assert (clean.event.user_id, clean.event.text) == ("007", TEXT)
    assert other.event.model_dump() == clean.event.model_dump()


def test_bad_rows_are_rejected_by_line_and_their_neighbours_read(tmp_path):
    rows = [
        'a,1,2026-03-01,"two\nlines"',
        "a,2,soon,fine",
        "a,3,2026-03-01,an unquoted, comma",
        f'a,4,2026-03-01,"{"x" * 600_000}\n{"y" * 600_000}"',
        "a,5,2026-03-01,",
        'a,6,2026-03-01,"never closed\na,7,2026-03-01,swallowed',
    ]
    deliveries = read(tmp_path, HEADER + "\n".join(rows))
    rejected = [d.origin for d in deliveries if isinstance(d.event, Rejection)]
    assert rejected == [f"posts.csv {at}" for at in ("line 4", "line 5", "lines 6-7", "lines 9-10")]
    assert [d.event.post_id for d in deliveries if not isinstance(d.event, Rejection)] == ["1", "5"]


def test_a_broken_first_json_line_is_rejected_alone(tmp_path):
    broken, whole = read(tmp_path, "oops\n" + json.dumps(AS_JSON))
    assert isinstance(broken.event, Rejection)
    assert whole.event.text == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user_id,post_id,body\na,1,hello\n", "no column timestamp, text"),
        ("name,body\na,hello\n", "neither JSON lines nor a CSV"),
        ("user_id,post_id,timestamp,text,Text\n", "two columns named text"),
        (json.dumps([AS_JSON]), "JSON array"),
        (b"PK\x03\x04\x81\x8d\x90", "not text"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, message):
    with pytest.raises(WatershedError, match=message):
        read(tmp_path, content)


def test_label_columns_are_imported_only_when_asked(tmp_path):
    content = "user_id,post_id,timestamp,text,change,severity\na,1,2026-03-01,hi,switch,\n"
    assert len(read(tmp_path, content)) == 1
    _, label = read(tmp_path, content, labels=True)
    assert label.event == LabelEvent(user_id="a", post_id="1", change="switch")
