"""The machine that a user describes, laid over the questions that images ask."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from generator.hardware.cpus import parse_cpu
from generator.hardware.gpus import parse_gpu
from generator.matrix.spec import NO_CUDA
from generator.solver.query import Query


@dataclass(frozen=True)
class Machine:
    gpus: tuple[str, ...] = ()
    driver: str | None = None
    cpu: str | None = None

    @property
    def arch(self) -> str:
        """What its CPU, or a GPU such as the GH200, implies; else amd64."""
        if self.cpu is not None:
            return parse_cpu(self.cpu).arch
        return next((arch for gpu in self.gpus if (arch := parse_gpu(gpu).arch)), "amd64")

    def running(self, queries: Sequence[Query]) -> list[Query]:
        """Each image's question on this machine.

        Its GPUs pass over CPU-only images, and its CPU over those of another architecture, unless no other image is
        left to ask about.
        """
        any_cuda = any(query.cuda != NO_CUDA for query in queries)
        any_native = any(query.arch == self.arch for query in queries)
        return [
            replace(
                query,
                gpus=query.gpus if query.cuda == NO_CUDA and any_cuda else query.gpus + self.gpus,
                driver=self.driver,
                cpu=query.cpu if self.cpu is None or (query.arch != self.arch and any_native) else self.cpu,
                compiled_for=query.gpus if self.gpus else None,
            )
            for query in queries
        ]
