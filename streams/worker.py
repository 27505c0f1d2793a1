"""``faust -A streams worker``: the agent, the rebalance hooks and the two pages."""

from typing import Any

from faust.web import Request, Response, View
from prometheus_client import generate_latest

from streams.failure import exit_on_failure
from streams.faust_app import WorkerApp
from streams.kafka.topics import Topics
from streams.settings import Settings

with exit_on_failure():
    settings = Settings.load()
    app = WorkerApp(settings)


@app.agent(app.topic(Topics(settings.prefix).posts))
async def ingest(stream: Any) -> None:
    """One agent, and acknowledgements last and in order: any other way Faust loses events."""
    async for event in stream.noack().events():
        if fetch := event.value:
            with exit_on_failure():
                await app.ownership.store(fetch, app.monitor.tp_end_offsets)
            fetch.clear()  # Its other partitions' messages need only be acknowledged.
        await stream.ack(event)


@app.on_partitions_assigned.connect
async def gain(*arguments: Any, **_: object) -> None:
    _app, assigned = arguments
    app.ownership.gain(place.partition for place in assigned)


@app.on_partitions_revoked.connect
@app.on_before_shutdown.connect
async def release(*_: object, **__: object) -> None:
    await app.ownership.release()


@app.timer(10)  # type: ignore[untyped-decorator]
async def tend() -> None:
    with exit_on_failure():
        await app.ownership.tend()


@app.page("/healthz")
async def health(view: View, request: Request) -> Response:
    problems = app.ownership.problems()
    return view.json(
        {"healthy": not problems, "problems": problems}, status=503 if problems else 200
    )


@app.page("/metrics")
async def metrics(view: View, request: Request) -> Response:
    app.ownership.update_metrics()
    return view.text(generate_latest().decode())
