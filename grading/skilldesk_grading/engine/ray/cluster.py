"""All that touches Ray: joining or starting a cluster, and calling a worker on it.

Ray cannot be hurried: if the address has another kind of server, the refusal and Ctrl-C wait about
90 s. After `kill -9`, two idle agents of the instance that we started stay for a minute.
"""

import asyncio
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, chdir
from typing import Any
from unittest.mock import patch

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.text import one_line

_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # SIGTERM cancels a run; it is no crash.
    "RAY_ENABLE_AUTO_CONNECT": "0",  # A call that comes late must not start another instance.
}
_CONNECT_S = 10


class Lost(Exception):
    """A worker's process or machine is gone."""


@asynccontextmanager
async def connected(address: str | None, workers: int) -> AsyncIterator[None]:
    os.environ.update(_SETTINGS)
    loop, stack = asyncio.get_running_loop(), ExitStack()
    # One thread for the whole run, since Ray's processes end with the thread that started them.
    with ThreadPoolExecutor(1) as thread:
        try:
            await loop.run_in_executor(thread, _connect, address, workers, stack)
            yield
        finally:
            await loop.run_in_executor(thread, stack.close)


def _connect(address: str | None, workers: int, stack: ExitStack) -> None:
    settings: dict[str, Any] = {"logging_level": logging.CRITICAL, "log_to_driver": False}
    try:
        if address:
            host, _, port = address.rpartition(":")
            # Ray itself would retry a wrong address for many minutes.
            socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S).close()
            os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")
        else:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Loopback only, on Linux too.
            # Other users of this machine can reach loopback, and a worker runs any code.
            os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
            short = "/tmp" if os.name == "posix" else None  # A socket's path has about 100 bytes.
            folder = tempfile.TemporaryDirectory(
                prefix="ray", dir=short, ignore_cleanup_errors=True
            )
            settings |= {
                "include_dashboard": False,
                "num_cpus": workers,
                "num_gpus": 0,
                "_node_ip_address": "127.0.0.1",
                "_temp_dir": stack.enter_context(folder),
            }
        import ray

        stack.callback(ray.shutdown)
        # Even with the dashboard and usage reporting off, its process asks cloud metadata
        # addresses where it runs. No setting leaves that process out.
        no_dashboard = patch("ray._private.node.Node.start_api_server", return_value=None)
        # Ray puts the current folder first on workers' import path, and it may be a stranger's.
        with no_dashboard, chdir(os.sep):
            ray.init(address or "local", **settings)
    except Exception as error:  # Ray has no one type for these.
        what = f"join the Ray cluster at {address}" if address else "start Ray"
        remedy = (
            "check --ray-address and the cluster's token" if address else "try --executor local"
        )
        raise Unavailable(f"cannot {what} ({one_line(str(error), 400)}); {remedy}") from None


class Remote:
    """A `Worker` in a process of the cluster. It starts when the cluster has a CPU for it."""

    def __init__(self, actor_class: Any) -> None:
        self._actor = actor_class.remote()
        self.name = "a Ray worker"

    async def version(self) -> str | None:
        """Of skilldesk there, if it is installed."""
        host, version = await self._result(self._actor.identify.remote())
        self.name = f"the Ray worker on {host}"
        return str(version) if version else None

    async def open(self, needs: object) -> None:
        await self._result(self._actor.open.remote(needs))

    async def call(self, method: str, *arguments: object) -> Any:
        return await self._result(self._actor.call.remote(method, *arguments))

    def kill(self) -> None:
        import ray

        ray.kill(self._actor)

    async def _result(self, reference: Any) -> Any:
        from ray import exceptions

        try:
            return await reference
        except exceptions.RayTaskError as error:
            said = one_line(str(error.cause).strip().rpartition("\n")[2], 300)
            raise Unavailable(f"{self.name} failed ({said}); reinstall skilldesk there") from None
        except exceptions.RayError as error:
            raise Lost(type(error).__name__) from None


def actor_class() -> Any:
    import ray

    # A local class is sent as code, so it can answer from a machine that has no skilldesk.
    class SkilldeskWorker:
        async def identify(self) -> tuple[str, str | None]:
            from importlib import metadata

            try:
                return socket.gethostname(), metadata.version("skilldesk")
            except metadata.PackageNotFoundError:
                return socket.gethostname(), None

        async def open(self, needs: Any) -> None:
            from skilldesk_grading.engine.ray.worker import Worker

            self._worker = Worker(needs)

        async def call(self, method: str, *arguments: object) -> Any:
            return await getattr(self._worker, method)(*arguments)

    return ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(SkilldeskWorker)
