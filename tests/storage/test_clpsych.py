import json

import pytest

from storage.errors import WatershedError
from storage.files import EventFile

EXPECTED = [("p1", "Bad day\nso tired", "none"), ("p2", "wonderful news", "switch")]


def read(path):
    records = [[delivery.event for delivery in record] for record in EventFile(path, labels=True)]
    assert records[0][0].timestamp < records[1][0].timestamp
    people = {(post.user_id, post.timeline_id, label.user_severity) for post, label in records}
    return [(post.post_id, post.full_text, label.change) for post, label in records], people


def test_the_2022_layout(tmp_path):
    users = {"17": {"timelines": ["t1"], "risk_level": "No"}}
    (tmp_path / "train_users.json").write_text(json.dumps(users))
    with pytest.raises(WatershedError, match=r"lists t1\.tsv"):
        read(tmp_path)
    (tmp_path / "t1.tsv").write_text(
        "timeline_id\tpostid\tuser_id\tdate\tlabel\ttitle\tcontent\n"
        "t1\tp1\t17\t2015-03-01 09:00:00\t0\tBad day\tso tired\n"
        "t1\tp2\t17\t2015-03-02 09:00:00\tIS\t\twonderful news\n"
    )
    assert (
        read(tmp_path) == read(tmp_path / "train_users.json") == (EXPECTED, {("17", "t1", "low")})
    )


def test_the_authors_merged_file(tmp_path):
    (tmp_path / "merged.csv").write_text(
        ",Session_ID,User_ID,User_Risk,Content,postid,label\n"
        '0,t1,17,Severe,"Bad day\nso tired",p1,0\n1,t1,17,Severe,wonderful news,p2,IS\n'
    )
    assert read(tmp_path / "merged.csv") == (EXPECTED, {("17", "t1", "severe")})


def test_the_2026_layout(tmp_path):
    posts = [
        {"post_id": post_id, "date": date, "post": text, "Switch": switch, "Escalation": "0"}
        for (post_id, text, _), date, switch in zip(
            EXPECTED, ("02-03-2015, 09:00:00", "14-03-2015, 09:00:00"), "0S", strict=True
        )
    ]
    (tmp_path / "t1.json").write_text(json.dumps({"timeline_id": "t1", "posts": posts}))
    assert read(tmp_path) == read(tmp_path / "t1.json") == (EXPECTED, {("t1", "t1", None)})
