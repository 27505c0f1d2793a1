"""The worker, dying at one step of delivery: ``FAULT=score:before_store faust -A ... worker``."""

import os

from aiokafka import AIOKafkaProducer

from storage.cache import Cache
from storage.rows import Post, RaisedAlert
from streams.kafka.journal import KafkaJournal
from streams.worker import app as app

STEP, MOMENT = os.environ["FAULT"].split(":")
KIND = {"ingest": Post, "score": RaisedAlert}[STEP]
EXIT_CODE = 77
doomed = []  # The changes to die in, and the producer that carries them.


def die_if(moment, condition):
    if moment == MOMENT and condition:
        os._exit(EXIT_CODE)


def journal(self, changes, call=KafkaJournal.__call__):
    if changes.written(KIND):
        doomed.extend([changes, self._producer])
    die_if("before_journal", changes in doomed)
    return call(self, changes)


async def commit_transaction(self, commit=AIOKafkaProducer.commit_transaction):
    die_if("before_commit", self in doomed)
    await commit(self)


def apply(self, changes, state_offset, store=Cache.apply):
    die_if("before_store", changes in doomed)
    store(self, changes, state_offset)
    if changes in doomed:
        self.catch_up()
    die_if("after_store", changes in doomed)


KafkaJournal.__call__ = journal
AIOKafkaProducer.commit_transaction = commit_transaction
Cache.apply = apply
