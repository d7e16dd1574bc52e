"""The client's hold on the actors: placing them, calling them, and noticing their loss."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Future, wait

from sktopic.distributed._host import Host

_PATIENCE = 1.0  # seconds between checks that the workers are still there
_LOST = (
    "A worker was lost during the fit, and with it the topics of its tokens. The model is "
    "unchanged. If the worker ran out of memory, use more workers or fewer topics; then fit again."
)


class Hosts:
    """One `Host` on each worker that has blocks."""

    def __init__(self, client: Client, futures: dict[str, Future], shares: list[list[int]]) -> None:
        self._client, self._futures = client, futures
        self.shares = shares  # the numbers of each host's blocks
        while not all(future.done() for future in futures.values()):
            with suppress(TimeoutError):
                wait(list(futures.values()), timeout=_PATIENCE)
            self._check_workers()
        self._actors = [future.result() for future in futures.values()]

    def call(self, method: str, *arguments: Any) -> Iterator[Any]:
        """Call a method of every host at once, and yield the results."""
        return self.call_with(method, [arguments] * len(self._actors))

    def call_with(self, method: str, arguments: list[tuple[Any, ...]]) -> Iterator[Any]:
        """The same, with arguments of its own for each host."""
        self._check_actors()
        pairs = zip(self._actors, arguments, strict=True)
        return map(self._result, [getattr(actor, method)(*own) for actor, own in pairs])

    def each(self, method: Callable[..., Any], *arguments: Any) -> dict[int, Any]:
        """Call a method of every `Block`. The results are by number, in order."""
        return dict(sorted(ChainMap(*self.call("each", method, *arguments)).items()))

    def _result(self, call: Any) -> Any:
        # Dask never answers some calls to an actor that is gone.
        while not call.done():
            self._check_actors()
            with suppress(OSError):  # a timeout is one
                return call.result(timeout=_PATIENCE)
        try:
            return call.result()
        except OSError as error:
            raise RuntimeError(_LOST) from error

    def _check_actors(self) -> None:
        if any(future.status != "finished" for future in self._futures.values()):
            raise RuntimeError(_LOST)

    def _check_workers(self) -> None:
        if not self._futures.keys() <= self._client.nthreads().keys():
            raise RuntimeError(_LOST)


@contextmanager
def hosting(
    client: Client, corpora: dict[int, Future], sizes: dict[int, float], *arguments: Any
) -> Iterator[Hosts]:
    """Hand the blocks over to hosts, which end with the `with` block. `corpora` is emptied."""
    shares = _share_out(client, corpora, sizes)
    futures = {}
    try:
        for worker, numbers in shares.items():
            own = {number: corpora[number] for number in numbers}
            futures[worker] = client.submit(
                Host, own, *arguments, actor=True, pure=False, workers=[worker]
            )
        del own
        corpora.clear()  # so that Dask can free them
        yield Hosts(client, futures, list(shares.values()))
    finally:
        client.cancel(list(futures.values()))


def _share_out(
    client: Client, corpora: dict[int, Future], sizes: dict[int, float]
) -> dict[str, list[int]]:
    """Give each block, largest first, to the worker that will be done with it soonest."""
    threads, holders = client.nthreads(), client.who_has(list(corpora.values()))
    if not threads:
        raise RuntimeError(_LOST)
    loads, shares = dict.fromkeys(threads, 0.0), dict[str, list[int]]()
    for number in sorted(sizes, key=sizes.__getitem__, reverse=True):
        size, local = sizes[number], holders.get(corpora[number].key, ())
        worker = min(threads, key=lambda w: ((loads[w] + size) / threads[w], w not in local))
        loads[worker] += size
        shares.setdefault(worker, []).append(number)
    return shares
