from collections.abc import Callable

class Bell:
    def ring(self) -> None: ...
    def wait(self) -> None:
        """Until the bell has rung since the last wait, or a signal comes. One thread at a time."""

class Call:
    @property
    def done(self) -> bool:
        """It has succeeded and rung its bell."""
    @property
    def failed(self) -> bool: ...
    @property
    def seconds(self) -> float: ...

class Queue:
    def put(self, task: Callable[[], None], /) -> None: ...
    def start(self, call: Call, bell: Bell | None, then: Callable[[], None], /) -> None:
        """`then` is the task that follows the call if that fails or has no bell."""
    def close(self) -> None:
        """Ignores whatever is added from now on."""
    def get(self) -> Callable[[], None] | None:
        """Runs parts of calls until it comes to a task. `None` once it is closed and empty."""
