"""Fact tables, and the pure rules over them: what can work with what."""

from generator.cuda.code import serves
from generator.cuda.cudnn import CUDNN_PARTS, decode_cudnn
from generator.cuda.releases import minimum_driver, paired_driver
from generator.hardware.cpus import DEFAULT_CPUS, Cpu, cpu_ladder, parse_cpu
from generator.hardware.gpus import Gpu, gpu_models, parse_gpu
from generator.solver.builds import newest_known
from generator.solver.fitting import Fit, fits, gpu_code, raised_cpu
from generator.solver.machine import Machine
from generator.solver.query import Query
from generator.solver.verdict import check, example

__all__ = [
    "CUDNN_PARTS",
    "DEFAULT_CPUS",
    "Cpu",
    "Fit",
    "Gpu",
    "Machine",
    "Query",
    "check",
    "cpu_ladder",
    "decode_cudnn",
    "example",
    "fits",
    "gpu_code",
    "gpu_models",
    "minimum_driver",
    "newest_known",
    "paired_driver",
    "parse_cpu",
    "parse_gpu",
    "raised_cpu",
    "serves",
]
