from pathlib import Path

ROOT = Path(__file__).parents[2]
PORT = ROOT / "generator/components/caffe/caffe-port"
PROBES = ROOT / "smoke_tests/probes"
