# exla-ready-0.13-cuda12.9-cudnn9.10-py3.12-amd64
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

FROM system
COPY --from=python /tree /
ENV PATH=/opt/python/bin:/opt/user/bin:/usr/local/cuda/bin:/usr/local/nvidia/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# CUDA runtime
RUN image-layer wheels \
    'nvidia-cuda-nvrtc-cu12==12.9.86 --hash=sha256:210cf05005a447e29214e9ce50851e83fc5f4358df8b453155d5e1918094dcb4' \
    'nvidia-cuda-runtime-cu12==12.9.79 --hash=sha256:25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3' \
    'nvidia-nvjitlink-cu12==12.9.86 --hash=sha256:e3f1171dbdc83c5932a45f0f4c99180a70de9bd2718c1ab77d14104f6d7147f9'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas-cu12==12.9.2.10 --hash=sha256:e4f53a8ca8c5d6e8c492d0d0a3d565ecb59a751b19cfdaa4f6da0ab2104c1702'

# cuFFT
RUN image-layer wheels \
    'nvidia-cufft-cu12==11.4.1.4 --hash=sha256:c67884f2a7d276b4b80eb56a79322a95df592ae5e765cf1243693365ccab4e28'

# cuDNN
RUN image-layer wheels \
    'nvidia-cudnn-cu12==9.10.2.21 --hash=sha256:949452be657fa16687d0930933f032835951ef0892b37d2d53824d1a84dc97a8'

# cuSPARSE and cuSOLVER
RUN image-layer wheels \
    'nvidia-cusolver-cu12==11.7.5.82 --hash=sha256:15da72d1340d29b5b3cf3fd100e3cd53421dde36002eda6ed93811af63c40d88' \
    'nvidia-cusparse-cu12==12.5.10.65 --hash=sha256:73060ce019ac064a057267c585bf1fd5a353734151f87472ff02b2c5c9984e78'

# NCCL
RUN image-layer wheels \
    'nvidia-nccl-cu12==2.32.7 --hash=sha256:bd5afed3ab97da24cfa7986abf061f84cb651f507d6b46ab12a0518f45cf5a4b'

# NVSHMEM and CUPTI
RUN image-layer wheels \
    'nvidia-cuda-cupti-cu12==12.9.79 --hash=sha256:096bcf334f13e1984ba36685ad4c1d6347db214de03dbb6eebb237b41d9d934f' \
    'nvidia-nvshmem-cu12==3.3.24 --hash=sha256:0032831c0ec4fdc64c3bd8daeae588f6647ee4afc3376c5871218546acac0e81'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand-cu12==10.3.10.19 --hash=sha256:49b274db4780d421bd2ccd362e1415c13887c53c214f0d4b761752b8f9f6aa1e'

# CUDA compiler
RUN image-layer wheels \
    'nvidia-cuda-nvcc-cu12==12.9.86 --hash=sha256:5d6a0d32fdc7ea39917c20065614ae93add6f577d840233237ff08e9a38f58f0'

# Python packages
RUN image-layer wheels \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb'

# NCCL opens these for InfiniBand and RoCE. Without them it falls back to TCP, and does not say so.
RUN image-layer apt libibverbs1 ibverbs-providers
COPY exla/ /opt/exla/
RUN image-layer run sh -c 'g++ -std=c++17 -shared -fPIC -I/opt/python/lib/erlang/usr/include -DCUDNN_MAJOR=9 /opt/exla/cudnn_nif.cpp -o /opt/exla/cudnn_nif.so -ldl \
    && ln -s /opt/exla/cudnn-version /usr/local/bin/'

# XLA links these two by name, and ldconfig indexes only names that start with "lib".
RUN image-layer run ln -s /usr/local/cuda/lib64/nvshmem_bootstrap_uid.so.3 /usr/local/cuda/lib64/nvshmem_transport_ibrc.so.3 /usr/lib/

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
    NVIDIA_DRIVER_CAPABILITIES="compute,utility" \
    XLA_TARGET="cuda12" \
    XLA_FLAGS="--xla_gpu_cuda_data_dir=/usr/local/cuda" \
    ELIXIR_ERL_OPTIONS="+sssdio 128" \
    ERL_AFLAGS="-config /opt/exla/gpu.config" \
    EXLA_READY_FOR="0.13"

# How a container starts
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}"
LABEL org.opencontainers.image.title="exla-ready" \
    org.opencontainers.image.version="exla-ready-0.13-cuda12.9-cudnn9.10-py3.12" \
    org.opencontainers.image.description="exla-ready 0.13, CUDA 12.9, cuDNN 9.10.2.21, Python 3.12.13" \
    gpu-images.id="exla-ready-0.13-cuda12.9-cudnn9.10-py3.12-amd64" \
    gpu-images.tag="exla-ready-0.13-cuda12.9-cudnn9.10-py3.12" \
    gpu-images.name="exla-ready" \
    gpu-images.framework="exla" \
    gpu-images.version="0.13" \
    gpu-images.cuda="12.9" \
    gpu-images.cudnn="9.10.2.21" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="525.60.13" \
    gpu-images.made="image"
