# caffe-1.0-cuda12.8-cudnn9.10-py3.12-amd64
# The context is this folder. From here: docker build .
# Generated from the matrix and lock.json. To change it, edit the matrix and run `render`.

ARG BASE=debian:12-slim

FROM ${BASE} AS base
LABEL gpu-images.made=stage

# COPY gives its target folder the time of day, and so a new digest. A tree copied to / keeps its times.
FROM base AS helper
COPY image-layer /tree/usr/local/sbin/
RUN find /tree -exec touch -d 2000-01-01T00:00Z {} +

FROM base AS system
COPY --from=helper /tree /

# `lock --system` moves this day, so that the security fixes since then are taken in.
ARG REFRESHED=2026-12-25
RUN image-layer apt --upgrade ca-certificates libnss-wrapper tini

# The installers. Of this stage only uv and /opt/python reach the image.
FROM system AS installers
RUN image-layer apt python3-pip
COPY installers.txt /tmp/
RUN image-layer run python3 -m pip install --quiet --no-compile --no-deps --only-binary :all: --require-hashes --target /opt/installers -r /tmp/installers.txt
COPY install-conda /usr/local/sbin/

FROM installers AS python
COPY conda.txt /tmp/
RUN image-layer run sh -c 'install-conda /tmp/conda.txt /opt/python \
    && cp /opt/installers/bin/uv /opt/python/bin/'
RUN image-layer run sh -c 'mkdir -p /tree/opt \
    && mv /opt/python /tree/opt/'

# Caffe is compiled here, against the very CUDA wheels that the image gets. Only /built leaves this stage.
FROM installers AS builder
COPY caffe-port/fetch.sh /port/
ARG CAFFE_SOURCE
RUN image-layer run sh /port/fetch.sh caffe_1.0.0+git20180821.99bd997.orig.tar.gz e0eb3f06794f7402c77b7dec8e8480273ee1a1bb192e9122b621a69d4147ad0c /caffe
COPY builder.txt /tmp/
RUN image-layer run sh -c 'install-conda /tmp/builder.txt /opt/python \
    && cp /opt/installers/bin/uv /opt/python/bin/'
ENV PATH=/opt/python/bin:$PATH

# CUDA runtime
RUN image-layer wheels \
    'nvidia-cuda-nvrtc-cu12==12.8.93 --hash=sha256:a7756528852ef889772a84c6cd89d41dfa74667e24cca16bb31f8f061e3e9994' \
    'nvidia-cuda-runtime-cu12==12.8.90 --hash=sha256:adade8dcbd0edf427b7204d480d6066d33902cab2a4707dcfc48a2d0fd44ab90' \
    'nvidia-nvjitlink-cu12==12.9.86 --hash=sha256:e3f1171dbdc83c5932a45f0f4c99180a70de9bd2718c1ab77d14104f6d7147f9'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas-cu12==12.8.5.5 --hash=sha256:9dfc0b26e565683cb15b7e273a0757ea4237948291036710a41e42207eba3e0b'

# cuDNN
RUN image-layer wheels \
    'nvidia-cudnn-cu12==9.10.2.21 --hash=sha256:949452be657fa16687d0930933f032835951ef0892b37d2d53824d1a84dc97a8'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand-cu12==10.3.9.90 --hash=sha256:b32331d4f4df5d6eefa0554c565b626c7216f87a06a4f56fab27c3b68a830ec9'
COPY link-cuda /usr/local/bin/
COPY caffe-port/ /port/
WORKDIR /caffe
ENV PREFIX="/opt/python" \
    CUDA="/usr/local/cuda" \
    GPU_CODE="sm_60 sm_70 sm_80 sm_90 compute_90"
RUN link-cuda \
    && sh /port/port.sh . \
    && make -s -f /port/Makefile -j "$(nproc)" -l "$(nproc)" objects
RUN image-layer run sh -c 'make -s -f /port/Makefile install DESTDIR=/built \
    && cp -P /opt/python/lib/libboost_python*.so.* /built/opt/python/lib/'

FROM system
COPY --from=python /tree /
ENV PATH=/opt/python/bin:/opt/user/bin:/usr/local/cuda/bin:/usr/local/nvidia/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# CUDA runtime
RUN image-layer wheels \
    'nvidia-cuda-nvrtc-cu12==12.8.93 --hash=sha256:a7756528852ef889772a84c6cd89d41dfa74667e24cca16bb31f8f061e3e9994' \
    'nvidia-cuda-runtime-cu12==12.8.90 --hash=sha256:adade8dcbd0edf427b7204d480d6066d33902cab2a4707dcfc48a2d0fd44ab90' \
    'nvidia-nvjitlink-cu12==12.9.86 --hash=sha256:e3f1171dbdc83c5932a45f0f4c99180a70de9bd2718c1ab77d14104f6d7147f9'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas-cu12==12.8.5.5 --hash=sha256:9dfc0b26e565683cb15b7e273a0757ea4237948291036710a41e42207eba3e0b'

# cuDNN
RUN image-layer wheels \
    'nvidia-cudnn-cu12==9.10.2.21 --hash=sha256:949452be657fa16687d0930933f032835951ef0892b37d2d53824d1a84dc97a8'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand-cu12==10.3.9.90 --hash=sha256:b32331d4f4df5d6eefa0554c565b626c7216f87a06a4f56fab27c3b68a830ec9'

# Python packages
RUN image-layer wheels \
    'imageio==2.39.0 --hash=sha256:e8590eccf59aea1e4667dbf83e700a037e38b8377daf2e7c88cca43c18b49267' \
    'lazy-loader==0.6 --hash=sha256:77253be3391b06124a0e16105bd663b6c54470af1a9ca8e1cf026f38d58ed056' \
    'networkx==3.7 --hash=sha256:e3fd2c13a7814cee3746340d8d7f8598a67f16a58bf47fb7f8793fab6efca1b0' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
    'packaging==26.4 --hash=sha256:81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2' \
    'pillow==13.0.0 --hash=sha256:42d63be3af4f9b951b199b0a9d23365d37ab14687e6d77b74940432c8515c4ca' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb' \
    'protobuf==7.37.1 --hash=sha256:bd78ca54d30a0569dafd4230d20891906145c06a98343e83bf71b186fca81417' \
    'scikit-image==0.26.0 --hash=sha256:7df650e79031634ac90b11e64a9eedaf5a5e06fcd09bcd03a34be01745744466' \
    'scipy==1.18.1 --hash=sha256:f55fa87b6c612ecd6b058f167c53231b1d14e412efe361d3d6e38b3631c73218' \
    'six==1.17.0 --hash=sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274' \
    'tifffile==2026.12.12 --hash=sha256:3330e1fcafb4ac7f00f0519195fde10943bd2f35615b6ef3985a79e6ddbb5fb2'
COPY --from=builder /built/opt/python /opt/python

# Any user can work here: with `--user`, files made in a mounted folder keep their owner.
COPY entrypoint link-cuda /usr/local/bin/
COPY constraints.txt any-user /etc/gpu-images/
RUN image-layer run sh -c 'link-cuda \
    && groupadd --non-unique --gid 1000 user \
    && useradd --non-unique --uid 1000 --gid 1000 --password "*" --shell /bin/bash --no-log-init user \
    && install -d -m 1777 -o 1000 -g 1000 /home/user /opt/user /workspace \
    && echo "PATH=$PATH" >/etc/profile.d/gpu-images.sh \
    && cd /opt/python/lib/python3.12/site-packages \
    && cp /etc/gpu-images/any-user _gpu_images_any_user.py \
    && echo import _gpu_images_any_user >_gpu_images_any_user.pth'
ENV HOME="/home/user" \
    USER="user" \
    LANG="C.UTF-8" \
    TINI_VERBOSITY="0" \
    PYTHONUSERBASE="/opt/user" \
    PIP_CONSTRAINT="/etc/gpu-images/constraints.txt" \
    UV_CONSTRAINT="/etc/gpu-images/constraints.txt" \
    LD_LIBRARY_PATH="/usr/local/nvidia/lib64:/usr/local/nvidia/lib" \
    NVIDIA_DRIVER_CAPABILITIES="compute,utility"

# How a container starts
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}"
LABEL org.opencontainers.image.title="caffe" \
    org.opencontainers.image.version="caffe-1.0-cuda12.8-cudnn9.10-py3.12" \
    org.opencontainers.image.description="caffe 1.0, CUDA 12.8, cuDNN 9.10.2.21, Python 3.12.15" \
    gpu-images.id="caffe-1.0-cuda12.8-cudnn9.10-py3.12-amd64" \
    gpu-images.tag="caffe-1.0-cuda12.8-cudnn9.10-py3.12" \
    gpu-images.name="caffe" \
    gpu-images.framework="caffe" \
    gpu-images.version="1.0" \
    gpu-images.cuda="12.8" \
    gpu-images.cudnn="9.10.2.21" \
    gpu-images.python="3.12.15" \
    gpu-images.min-driver="525.60.13" \
    gpu-images.made="image"
