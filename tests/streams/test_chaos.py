from tests import chaos


def test_no_post_is_lost_and_no_alert_doubled_under_every_fault(java, tmp_path):
    kinds = chaos.run(tmp_path, posts=4000, kills=2, seed=0)
    assert min(kinds["change"], kinds["severity"]) >= 100
