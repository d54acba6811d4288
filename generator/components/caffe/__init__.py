"""Caffe is compiled in a discarded stage from Debian's source package, with the files in caffe-port/."""

from generator.components.component import Component, Locked
from generator.components.steps import Assign, Copy, Run, Setting, Stage, Step
from generator.core.errors import InputError

_SOURCE = "caffe_1.0.0+git20180821.99bd997.orig.tar.gz"
_SOURCE_SHA256 = "e0eb3f06794f7402c77b7dec8e8480273ee1a1bb192e9122b621a69d4147ad0c"


class Recipe(Component):
    def stages(self, image: Locked) -> list[Step]:
        if not image.gpu_code:
            raise InputError(f"CUDA {image.cuda} cannot compile Caffe for these GPUs.", "Run `check`.")
        comment = (
            "Caffe is compiled here, against the very CUDA wheels that the image gets. Only /built leaves this stage."
        )
        settings = {"PREFIX": "/opt/python", "CUDA": "/usr/local/cuda", "GPU_CODE": " ".join(image.gpu_code)}
        make = "make -s -f /port/Makefile"
        return [
            Stage("installers", "builder", comment=comment),
            Copy(("caffe-port/fetch.sh",), "/port/"),
            Setting("ARG", "CAFFE_SOURCE"),
            Run((f"sh /port/fetch.sh {_SOURCE} {_SOURCE_SHA256} /caffe",)),
            Copy(("builder.txt",), "/tmp/"),
            Run(("install-conda /tmp/builder.txt /opt/python", "cp /opt/installers/bin/uv /opt/python/bin/")),
            Setting("ENV", "PATH=/opt/python/bin:$PATH"),
            *image.cuda_layers,
            Copy(("link-cuda",), "/usr/local/bin/"),
            Copy(("caffe-port/",), "/port/"),
            Setting("WORKDIR", "/caffe"),
            Assign("ENV", tuple(settings.items())),
            Run(("link-cuda", "sh /port/port.sh .", f'{make} -j "$(nproc)" -l "$(nproc)" objects'), wrapped=False),
            Run(
                (f"{make} install DESTDIR=/built", "cp -P /opt/python/lib/libboost_python*.so.* /built/opt/python/lib/")
            ),
        ]

    def steps(self, image: Locked) -> list[Step]:
        return [Copy(("/built/opt/python",), "/opt/python", stage="builder")]
