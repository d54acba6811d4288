# jax-0.12.1-cuda13.2-cudnn9.28-py3.12-arm64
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
    'nvidia-cuda-nvrtc==13.2.86 --hash=sha256:1e5d7b411a2eb83f5c71c98d58133a763fc9fa86a4241ee320c5c4782d9ad1fd' \
    'nvidia-cuda-runtime==13.2.86 --hash=sha256:37844957894bfdecf90243568d21a2cb251b66106915b71459a23c8e6ef2da69' \
    'nvidia-nvjitlink==13.5.79 --hash=sha256:65e301e7ebdad11a93179582067b56fda847f6c180471d2078817ecd6c7fbfe9'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas==13.4.3.11 --hash=sha256:6dcd22a3f6e7feaef1a22bfa98faa101c85673b4986926064f1c220437ea038e'

# cuFFT
RUN image-layer wheels \
    'nvidia-cufft==12.2.0.57 --hash=sha256:1ed438568ae1088ba2c25789d10205d4104b8b140b7bd942e39a787947a0fb74'

# cuDNN
RUN image-layer wheels \
    'nvidia-cudnn-cu13==9.28.1.4 --hash=sha256:759b6a4919951ed8ec603dec97b96f6a6396c8269b95b3d345526e2471fb433d'

# cuSPARSE and cuSOLVER
RUN image-layer wheels \
    'nvidia-cusolver==12.2.0.11 --hash=sha256:8be097fca28de6be0990ab216ee9b804dd51077e1d1d83acf6c9850650bdc64d' \
    'nvidia-cusparse==12.7.10.12 --hash=sha256:597eff2cd83e3ab1d1e3a0dce9c9c879d77cf64ec2659bfdb5af6a5d02e7aaa9'

# NCCL
RUN image-layer wheels \
    'nvidia-nccl-cu13==2.32.3 --hash=sha256:a5bee92b2f4af218c109f8d221c3c9adcc752b94ae0ffcb0ed5abf9341a7724c'

# NVSHMEM and CUPTI
RUN image-layer wheels \
    'nvidia-cuda-cupti==13.2.86 --hash=sha256:d9a5c133f73fcb9013f3ada0da6fb54d4117618d81f3f5a0419417ea6ee829d4' \
    'nvidia-nvshmem-cu13==3.8.0 --hash=sha256:8120175024f52a64323cfc5d645e95ac7345f1ee243a998d140ce19163285294'

# CUDA compiler
RUN image-layer wheels \
    'nvidia-cuda-crt==13.2.86 --hash=sha256:3294669c379ef3382804bc077fec22a48753a743c75c83c1ee3c224bb049423f' \
    'nvidia-cuda-nvcc==13.2.86 --hash=sha256:909140a1f942b943982b2eff120e618c94e29d75d9e33f5cd074f0e64eb411e8' \
    'nvidia-nvvm==13.2.86 --hash=sha256:a502dcc2859f17a925adba495c222d44a221b9eb10e7d111a7046dc2cc883b69'

# jax-cuda13-pjrt
RUN image-layer wheels \
    'jax-cuda13-pjrt==0.12.1 --hash=sha256:9254643115322d339cf42e8b6587ffe3b2c03c234c97e80946a5d1ba9a898095'

# jaxlib
RUN image-layer wheels \
    'jaxlib==0.12.1 --hash=sha256:1ff691a4b1cc5cf7f958ff95d21d3f00d9a6c44b522b8bbe93a57b021dc92429'

# Python packages
RUN image-layer wheels \
    'jax==0.12.1 --hash=sha256:617d896256e0e3781f5e6b0e5bcdbe49b038d63f69d37dd8de1edf0f1c9f0573' \
    'jax-cuda13-plugin==0.12.1 --hash=sha256:5ba8947a008e2f9504383a01577a1712df88922df2b03a89a78caeb2c2a76b5c' \
    'ml-dtypes==0.7.0 --hash=sha256:7366e3ac8630e2bb35e67945391889225e2221c581c0831ec01a8cf50de3461a' \
    'numpy==2.5.5 --hash=sha256:a0750f2156d53446caca85663d0b65d67214e1664b9050454a731ea1418d176a' \
    'nvidia-cuda-cccl==13.2.86 --hash=sha256:05f2a2123cd7bc13b731d219d27e50281150a7985d5955bffcde0e966cefe0a2' \
    'opt-einsum==3.4.0 --hash=sha256:69bb92469f86a1565195ece4ac0323943e83477171b91d24c35afe028a90d7cd' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb' \
    'scipy==1.18.1 --hash=sha256:3c085faa2cfa879c5141df483f836f4d691045a078224a670fa570fa01612d89'

# NCCL opens these for InfiniBand and RoCE. Without them it falls back to TCP, and does not say so.
RUN image-layer apt libibverbs1 ibverbs-providers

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
    JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1"

# How a container starts
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}"
LABEL org.opencontainers.image.title="jax" \
    org.opencontainers.image.version="jax-0.12.1-cuda13.2-cudnn9.28-py3.12" \
    org.opencontainers.image.description="jax 0.12.1, CUDA 13.2, cuDNN 9.28.1.4, Python 3.12.13" \
    gpu-images.id="jax-0.12.1-cuda13.2-cudnn9.28-py3.12-arm64" \
    gpu-images.tag="jax-0.12.1-cuda13.2-cudnn9.28-py3.12" \
    gpu-images.name="jax" \
    gpu-images.framework="jax" \
    gpu-images.version="0.12.1" \
    gpu-images.cuda="13.2" \
    gpu-images.cudnn="9.28.1.4" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="580.65.06" \
    gpu-images.made="image"
