"""Tests that need a broker set up in a way of their own."""

import shutil
import time
from contextlib import closing

import trustme
from kafka import KafkaAdminClient, KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType

from jobs import local_kafka
from tests.outside import Site, files_holding, free_port, json_lines, page, wait_for
from tests.posts import SEVERE, community, post, write_jsonl


def test_sasl_and_tls_reach_every_client(java, tmp_path):
    authority, port, secure, controller = trustme.CA(), free_port(), free_port(), free_port()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    (tmp_path / "broker.pem").write_bytes(
        pkcs8(certificate) + certificate.cert_chain_pems[0].bytes()
    )
    listeners = {"CLIENTS": port, "SECURE": secure, "CONTROLLER": controller}
    overrides = {
        "listeners": ",".join(f"{name}://127.0.0.1:{at}" for name, at in listeners.items()),
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "listener.security.protocol.map": "CLIENTS:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "broker.pem",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.secure.plain.sasl.jaas.config": (
            'org.apache.kafka.common.security.plain.PlainLoginModule required user_app="sesame";'
        ),
    }
    login = {"sasl_mechanism": "PLAIN", "sasl_username": "app", "sasl_password": "sesame"}
    with (
        local_kafka.running(tmp_path / "kafka", port, overrides),
        Site(tmp_path / "site", f"127.0.0.1:{secure}", **login) as site,
    ):
        file = write_jsonl(site.folder / "posts", [post("a", 0, SEVERE)])
        assert "Check WATERSHED_TLS_CA" in site.command("send", file, check=False).stderr
        site.set(tls_ca=tmp_path / "ca.pem", sasl_password="wrong")
        assert "WATERSHED_SASL_*" in site.command("send", file, check=False).stderr

        site.set(sasl_password="sesame")
        site.worker("--loglevel", "debug")
        site.command("send", file)
        site.wait_for_count("alerts", 1)
        assert len(json_lines(site.command("alerts", "--no-follow").stdout)) == 1
        assert "1 worker running" in site.command("doctor").stdout
        assert "sesame" not in site.logs()


def pkcs8(certificate):
    from cryptography.hazmat.primitives import serialization as s

    key = s.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    return key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())


def test_compaction_erases_an_idle_topic_and_a_restore_works_after_it(java, tmp_path):
    port, user, marker = free_port(), "person-to-forget", "zebra-umbrella-42"
    quick = {"log.cleaner.backoff.ms": 500, "log.segment.delete.delay.ms": 100}
    with (
        local_kafka.running(tmp_path / "kafka", port, quick) as broker,
        Site(tmp_path / "site", f"127.0.0.1:{port}", partitions=1) as site,
        closing(KafkaAdminClient(bootstrap_servers=site.broker)) as admin,
    ):
        site.set(compaction_hours=1 / 3600, stall_seconds=4)
        events = [post(user, 0, marker), *community(200, users=10)]
        site.command("send", write_jsonl(site.folder / "posts", events))
        state = f"{site.prefix}.state"
        segments = tmp_path / "kafka/data" / f"{state}-0"
        short_lived = {"delete.retention.ms": "1000"}
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, state, short_lived)])
        abort_a_transaction(site, state)

        worker = site.worker()
        site.wait_for_count("scores", 201)
        assert files_holding(segments, marker)
        shutil.copytree(site.data / "cache", tmp_path / "stale-cache")
        site.command("forget", user, "--yes")
        wait_for(lambda: not files_holding(segments, marker) + files_holding(segments, user))
        # Under read_committed, kafka-python too fails on the empty batch.
        wait_for(lambda: all(r.value for r in site.records("state", isolation="read_uncommitted")))
        time.sleep(3)  # The markers of the transactions expire after their records.
        site.wait_for_count("scores", 200)
        before = site.contents()

        worker.terminate()
        worker.wait()
        for name in ("cache", "published"):
            shutil.rmtree(site.data / name)
        (site.data / "views.duckdb").unlink()
        shutil.copytree(tmp_path / "stale-cache", site.data / "cache")
        worker = site.worker()
        site.wait_for_count("scores", 200)
        assert site.contents() == before
        assert files_holding(site.data, marker) == []

        assert page(worker, "/healthz")[0] == 200
        broker.terminate()
        wait_for(lambda: page(worker, "/healthz")[0] == 503, 30)


def abort_a_transaction(site, topic):
    """By a takeover, whose marker compaction later leaves as an empty batch."""
    options = {"bootstrap_servers": site.broker, "transactional_id": "other"}
    fenced = KafkaProducer(**options)
    site.callback(fenced.close, timeout=0)
    fenced.init_transactions()
    fenced.begin_transaction()
    fenced.send(topic, b"never committed", b"junk").get()
    with closing(KafkaProducer(**options)) as successor:
        successor.init_transactions()
