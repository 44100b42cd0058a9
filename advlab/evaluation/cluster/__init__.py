"""Evaluating on Dask distributed, which is an optional extra and is imported only when a cluster is asked for."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from advlab.evaluation.executors import Executor, InProcess

if TYPE_CHECKING:
    from advlab.networks.base import Network

MISSING = 'A cluster needs Dask, which is optional. In the project\'s folder, run: pip install ".[cluster]"'


def require_dask() -> None:
    """Raise a ValueError that says what to install, unless the extra is there."""
    if not (find_spec("distributed") and find_spec("cryptography")):
        raise ValueError(MISSING)


@contextmanager
def executor(
    here: InProcess,
    *,
    cluster: Any = None,
    workers: int | None = None,
    load: Callable[[], "Network"] | None = None,
    report: Callable[[str], None] = lambda _: None,
) -> Iterator[Executor]:
    """Give the executor that a caller has asked for, which by default is `here`.

    Args:
        here: The executor of this process. Workers must get the same network as it has.
        cluster: A running scheduler's address, or a Dask client or cluster.
        workers: The number of workers to start on this machine, and to stop at the end.
        load: A function by which a worker loads the network. Without one, the network is sent to the workers.
        report: It is told of anything that a user who is waiting should know.
    """
    if cluster is None and workers is None:
        yield here
        return
    require_dask()
    from advlab.evaluation.cluster import connecting, sending
    from advlab.evaluation.cluster.dispatching import OnCluster

    model = sending.Model.of(here, load)
    with ExitStack() as stack:
        if workers is not None:
            cluster = stack.enter_context(connecting.local_workers(workers, here.network.device.type))
        client = stack.enter_context(connecting.client_of(cluster))
        yield stack.enter_context(OnCluster.open(client, model, report))
