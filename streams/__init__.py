"""The monitor, and the Faust app that drives it from Kafka."""


def __getattr__(name: str) -> object:
    # `faust -A streams` reads this attribute. Nothing else should pay for importing Faust.
    if name == "app":
        from streams.worker import app

        return app
    raise AttributeError(name)
