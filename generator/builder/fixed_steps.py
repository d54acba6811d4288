"""The steps that every build plan has, in groups."""

from generator.components.steps import Apt, Copy, Run, Setting, Stage
from generator.core import labels

#: Where an image looks for programs.
PATH = (
    "/opt/python/bin:/opt/user/bin:/usr/local/cuda/bin:/usr/local/nvidia/bin"
    ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

BASE = (Stage("${BASE}", "base"), Setting("LABEL", f"{labels.MADE}=stage"))

#: Starts the stage `system`, with files/image-layer in it.
HELPER = (
    Stage(
        "base",
        "helper",
        comment="COPY gives its target folder the time of day, and so a new digest. "
        "A tree copied to / keeps its times.",
    ),
    Copy(("image-layer",), "/tree/usr/local/sbin/"),
    Run(("find /tree -exec touch -d 2000-01-01T00:00Z {} +",), wrapped=False),
    Stage("base", "system"),
    Copy(("/tree",), "/", "helper"),
)

_INSTALL_INSTALLERS = (
    "python3 -m pip install --quiet --no-compile --no-deps --only-binary :all: --require-hashes "
    "--target /opt/installers -r /tmp/installers.txt"
)
SYSTEM_PACKAGES = Apt(("ca-certificates", "libnss-wrapper", "tini"), upgrade=True)

#: layers/python_steps.py makes the same files without these stages. A change here is a change there.
INSTALLING_PYTHON = (
    Stage("system", "installers", comment="The installers. Of this stage only uv and /opt/python reach the image."),
    Apt(("python3-pip",)),
    Copy(("installers.txt",), "/tmp/"),
    Run((_INSTALL_INSTALLERS,)),
    Copy(("install-conda",), "/usr/local/sbin/"),
    Stage("installers", "python"),
    Copy(("conda.txt",), "/tmp/"),
    Run(("install-conda /tmp/conda.txt /opt/python", "cp /opt/installers/bin/uv /opt/python/bin/")),
    Run(("mkdir -p /tree/opt", "mv /opt/python /tree/opt/")),
)

#: Gives Python to a stage that starts from `system`.
PYTHON = (Copy(("/tree",), "/", "python"), Setting("ENV", f"PATH={PATH}"))

RDMA = Apt(
    ("libibverbs1", "ibverbs-providers"),
    comment="NCCL opens these for InfiniBand and RoCE. Without them it falls back to TCP, and does not say so.",
)

#: For PyTorch 2.8 to 2.11. Earlier releases precompile no headers, and later ones read this variable themselves.
PRECOMPILED_HEADERS_SWITCH = Run(
    (
        "sed -i '/^cpp_cache_precompile_headers:/"
        """s/=.*/= os.environ.get("TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS", "1") == "1"/' """
        "/opt/python/lib/python3.*/site-packages/torch/_inductor/config.py",
    ),
    comment="g++ 12 crashes on torch.compile's precompiled headers for SVE. This lets a variable turn them off.",
)

CERTIFICATES = (
    Copy(("certificates/",), "/usr/local/share/ca-certificates/", comment="Your certificates"),
    Run(("update-ca-certificates",)),
)

START = (
    Setting("USER", "1000:1000", comment="How a container starts"),
    Setting("WORKDIR", "/workspace"),
    Setting("ENTRYPOINT", '["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]'),
    Setting("CMD", '["bash"]'),
    Setting("ARG", "BASE"),
    Setting("LABEL", 'org.opencontainers.image.base.name="${BASE}"'),
)


def commands_that_add_the_user(python: str) -> tuple[str, ...]:
    """`python` is the image's minor release, such as 3.12."""
    return (
        "groupadd --non-unique --gid 1000 user",
        'useradd --non-unique --uid 1000 --gid 1000 --password "*" --shell /bin/bash --no-log-init user',
        "install -d -m 1777 -o 1000 -g 1000 /home/user /opt/user /workspace",
        'echo "PATH=$PATH" >/etc/profile.d/gpu-images.sh',
        f"cd /opt/python/lib/python{python}/site-packages",
        "cp /etc/gpu-images/any-user _gpu_images_any_user.py",
        "echo import _gpu_images_any_user >_gpu_images_any_user.pth",
    )
