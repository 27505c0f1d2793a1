import json
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from storage.errors import WatershedError
from storage.events import LabelEvent, Rejection
from storage.files import EventFile, FileOptions

TEXT = "I\u2019m at the café, at last"
HEADER = "user_id,post_id,timestamp,text\n"
CLEAN = f'{HEADER}007,1,2026-03-01T09:00:00Z,"{TEXT}"\n'
AS_JSON = {"user_id": "007", "post_id": 1, "timestamp": "2026-03-01T09:00:00Z", "text": TEXT}


def deliveries_of(path, labels=False, **options):
    return [d for record in EventFile(path, FileOptions(**options), labels) for d in record]


def read(tmp_path, content, labels=False, **options):
    path = tmp_path / "posts.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return deliveries_of(path, labels, **options)


def times(tmp_path, *dates, **options):
    rows = "".join(f'a,{n},"{date}",hi\n' for n, date in enumerate(dates))
    events = [delivery.event for delivery in read(tmp_path, HEADER + rows, **options)]
    return [e.cause if isinstance(e, Rejection) else f"{e.timestamp:%F %R}" for e in events]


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
        json.dumps([AS_JSON]),
        json.dumps({"userId": 5, "body": "other", "content": "other", **AS_JSON}),
        json.dumps([AS_JSON], indent=2),
        json.dumps(AS_JSON, indent=2),
        json.dumps({"id": 1, "posts": [AS_JSON]}),
        json.dumps({"posts": [AS_JSON]}, indent=2),
        json.dumps({"author": "007", "id": 1, "createdAt": 1772355600000, "selftext": TEXT}),
        f"sep=;\nAuthor;ID;created_utc;Body\n007;1;1772355600.0;{TEXT}\nAuthor;ID;created_utc;Body",
        f'User,Id,Date,Time,Message\n007,1,1 March 2026,9:00 AM,"{TEXT}"',
    ],
    ids=range(20),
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
        ("user_id,post_id,body\na,1,hello\n", "no column timestamp. .*--column"),
        ("name,body\na,hello\n", "no column user_id, post_id, timestamp"),
        ("user_id,post_id,timestamp,text,Text\n", "two columns named text"),
        ("user_id,post_id,date,body,content\n", "body or content.*--column"),
        ('[\n{"user_id": 1},\n{oops}]', "not valid JSON.*line 3"),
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


def test_a_workbook_and_parquet_read_like_a_clean_file(tmp_path):
    [clean] = read(tmp_path, CLEAN)
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("March")
    nine = datetime.fromisoformat("2026-03-01 09:00")
    for row in (["Export"], [], ["Author", "ID", "Date", "Body"], ["007", 1, nine, TEXT], []):
        sheet.append(row)
    sheet.append(["007", 1234567890123456789, nine, TEXT])
    book.save(tmp_path / "posts.xlsx")
    whole, rounded = deliveries_of(tmp_path / "posts.xlsx")
    assert whole.event == clean.event
    assert rounded.origin == "posts.xlsx sheet March row 6"
    assert "a spreadsheet has rounded it" in rounded.event.cause

    nanoseconds = pa.array([1772355600_000_000_001], pa.timestamp("ns", "Asia/Tokyo"))
    columns = {"user_id": ["007"], "post_id": [1.0], "timestamp": nanoseconds, "text": [TEXT]}
    pq.write_table(pa.table(columns | {"title": [float("nan")]}), tmp_path / "posts.parquet")
    assert [d.event for d in deliveries_of(tmp_path / "posts.parquet")] == [clean.event]


@pytest.mark.parametrize("name", ["posts.xlsx", "posts.parquet"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(WatershedError, match=f"{name} can't be read"):
        deliveries_of(tmp_path / name)


def test_flags_name_what_a_file_cannot(tmp_path):
    content = "Who,id,When,Words,text,type\n007,1,2026-03-01,caf\xe9,x,reply\n".encode("mac_roman")
    columns = {"user_id": "who", "timestamp": "When", "text": "Words", "type": ""}
    [found] = read(tmp_path, content, columns=columns, encoding="mac_roman")
    assert (found.event.user_id, found.event.text) == ("007", "café")
    with pytest.raises(WatershedError, match="no column Wrods"):
        read(tmp_path, content, columns=columns | {"text": "Wrods"})
    with pytest.raises(WatershedError, match="names txt, and the fields are"):
        read(tmp_path, content, columns={"txt": "Words"})


@pytest.mark.parametrize(
    "date",
    [
        "March 1st, 2026 at 9:00 am",
        "1-Mar-26 09:00",
        "Sun, 01 Mar 2026 04:00:00 EST",
        "Sun Mar 01 2026 10:00:00 GMT+0100 (Central European Standard Time)",
        "2026-03-01 09:00:00 UTC",
        "2026/03/01 9:00",
        "20260301090000",
        "46082.375",
        "1772355600000000000",
    ],
)
@pytest.mark.parametrize("day_first", [None, True])
def test_dates_are_read_as_written(tmp_path, date, day_first):
    assert times(tmp_path, date, day_first=day_first) == ["2026-03-01 09:00"]


def test_the_order_of_day_and_month_is_never_guessed(tmp_path):
    for dates in (["01/03/2026", "02/02/2026"], ["01/03/2026", "13/03/2026", "03/14/2026"]):
        with pytest.raises(WatershedError, match=r"01/03/2026 in posts.csv line 2 .*--day-first"):
            times(tmp_path, *dates)
    assert times(tmp_path, "01.03.2026", "13.03.2026")[0] == "2026-03-01 00:00"
    assert times(tmp_path, "1/3/26 9:00 PM", "3/13/26")[0] == "2026-01-03 21:00"
    assert times(tmp_path, "01/03/2026", "03/13/2026", day_first=True) == [
        "2026-03-01 00:00",
        "timestamp: not day first, like the rest",
    ]


def test_an_incomplete_date_is_rejected_without_being_quoted(tmp_path):
    causes = times(
        tmp_path, "March 2026", "9:00", "1 March 2026 9:00 IST", "my secret", "2026", "9" * 400
    )
    assert all(cause.startswith("timestamp: ") and "secret" not in cause for cause in causes)


def test_an_accounts_age_does_not_date_its_withdrawal(tmp_path):
    profile = {"type": "profile", "user_id": "a", "monitoring": False}
    lines = [profile | {name: "2020-01-01"} for name in ("created_at", "timestamp")]
    aliased, stated = read(tmp_path, "\n".join(map(json.dumps, lines)))
    assert (aliased.event.timestamp, stated.event.timestamp.year) == (None, 2020)


def test_tsv_needs_no_quoting(tmp_path):
    [found] = read(tmp_path, HEADER.replace(",", "\t") + 'a\t1\t2026-03-01\t"No," she said\n')
    assert found.event.text == '"No," she said'
