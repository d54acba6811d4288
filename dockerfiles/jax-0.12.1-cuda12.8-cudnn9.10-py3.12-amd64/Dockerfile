# jax-0.12.1-cuda12.8-cudnn9.10-py3.12-amd64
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
    'nvidia-cuda-nvrtc-cu12==12.8.93 --hash=sha256:a7756528852ef889772a84c6cd89d41dfa74667e24cca16bb31f8f061e3e9994' \
    'nvidia-cuda-runtime-cu12==12.8.90 --hash=sha256:adade8dcbd0edf427b7204d480d6066d33902cab2a4707dcfc48a2d0fd44ab90' \
    'nvidia-nvjitlink-cu12==12.8.93 --hash=sha256:81ff63371a7ebd6e6451970684f916be2eab07321b73c9d244dc2b4da7f73b88'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas-cu12==12.8.4.1 --hash=sha256:8ac4e771d5a348c551b2a426eda6193c19aa630236b418086020df5ba9667142'

# cuFFT
RUN image-layer wheels \
    'nvidia-cufft-cu12==11.3.3.83 --hash=sha256:4d2dd21ec0b88cf61b62e6b43564355e5222e4a3fb394cac0db101f2dd0d4f74'

# cuDNN
RUN image-layer wheels \
    'nvidia-cudnn-cu12==9.10.2.21 --hash=sha256:949452be657fa16687d0930933f032835951ef0892b37d2d53824d1a84dc97a8'

# cuSPARSE and cuSOLVER
RUN image-layer wheels \
    'nvidia-cusolver-cu12==11.7.3.90 --hash=sha256:4376c11ad263152bd50ea295c05370360776f8c3427b30991df774f9fb26c450' \
    'nvidia-cusparse-cu12==12.5.8.93 --hash=sha256:1ec05d76bbbd8b61b06a80e1eaf8cf4959c3d4ce8e711b65ebd0443bb0ebb13b'

# NCCL
RUN image-layer wheels \
    'nvidia-nccl-cu12==2.27.5 --hash=sha256:ad730cf15cb5d25fe849c6e6ca9eb5b76db16a80f13f425ac68d8e2e55624457'

# NVSHMEM and CUPTI
RUN image-layer wheels \
    'nvidia-cuda-cupti-cu12==12.8.90 --hash=sha256:ea0cb07ebda26bb9b29ba82cda34849e73c166c18162d3913575b0c9db9a6182' \
    'nvidia-nvshmem-cu12==3.4.5 --hash=sha256:042f2500f24c021db8a06c5eec2539027d57460e1c1a762055a6554f72c369bd'

# CUDA compiler
RUN image-layer wheels \
    'nvidia-cuda-nvcc-cu12==12.8.93 --hash=sha256:2d6dc36fb7cb5ac9c0b8825bc13d193c35487a315664007287d0126531238011'

# jax-cuda12-pjrt
RUN image-layer wheels \
    'jax-cuda12-pjrt==0.12.1 --hash=sha256:37e8f85c75dff29d5626e4a3a57124e2afdb641f79111fc4e462ecf66bbd1342'

# jaxlib
RUN image-layer wheels \
    'jaxlib==0.12.1 --hash=sha256:596a8a7772aa92e32c2c40967577c3ffea00645544e2166a54f50208b4003f42'

# Python packages
RUN image-layer wheels \
    'jax==0.12.1 --hash=sha256:617d896256e0e3781f5e6b0e5bcdbe49b038d63f69d37dd8de1edf0f1c9f0573' \
    'jax-cuda12-plugin==0.12.1 --hash=sha256:0099c2db385c02969531a93b9b775e593227cc615cbcf0333511a5330fa34b91' \
    'ml-dtypes==0.7.0 --hash=sha256:3c4e47f553a04d33886160a9600e2313e5bee8c1c3da997baa23c8fecbfab189' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
    'opt-einsum==3.4.0 --hash=sha256:69bb92469f86a1565195ece4ac0323943e83477171b91d24c35afe028a90d7cd' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb' \
    'scipy==1.18.1 --hash=sha256:f55fa87b6c612ecd6b058f167c53231b1d14e412efe361d3d6e38b3631c73218'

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
    NVIDIA_DRIVER_CAPABILITIES="compute,utility"

# How a container starts
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}"
LABEL org.opencontainers.image.title="jax" \
    org.opencontainers.image.version="jax-0.12.1-cuda12.8-cudnn9.10-py3.12" \
    org.opencontainers.image.description="jax 0.12.1, CUDA 12.8, cuDNN 9.10.2.21, Python 3.12.13" \
    gpu-images.id="jax-0.12.1-cuda12.8-cudnn9.10-py3.12-amd64" \
    gpu-images.tag="jax-0.12.1-cuda12.8-cudnn9.10-py3.12" \
    gpu-images.name="jax" \
    gpu-images.framework="jax" \
    gpu-images.version="0.12.1" \
    gpu-images.cuda="12.8" \
    gpu-images.cudnn="9.10.2.21" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="525.60.13" \
    gpu-images.cpu="haswell" \
    gpu-images.made="image"
