# cupy-14.3.0-cuda12.8-py3.12-amd64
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

# cuSPARSE and cuSOLVER
RUN image-layer wheels \
    'nvidia-cusolver-cu12==11.7.3.90 --hash=sha256:4376c11ad263152bd50ea295c05370360776f8c3427b30991df774f9fb26c450' \
    'nvidia-cusparse-cu12==12.5.8.93 --hash=sha256:1ec05d76bbbd8b61b06a80e1eaf8cf4959c3d4ce8e711b65ebd0443bb0ebb13b'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand-cu12==10.3.9.90 --hash=sha256:b32331d4f4df5d6eefa0554c565b626c7216f87a06a4f56fab27c3b68a830ec9'

# cupy-cuda12x
RUN image-layer wheels \
    'cupy-cuda12x==14.3.0 --hash=sha256:50d7b1c0e9f92fce35fb9222e519640245371070a29f3bef7fea7f2f773bda12'

# Python packages
RUN image-layer wheels \
    'cuda-bindings==12.9.11 --hash=sha256:81c2cca411b119d80c0e820bf4436dadd45c322ee8a01406de82e0d9dc3c9c03' \
    'cuda-core==1.3.1 --hash=sha256:20860d7953dcdf8c01c649f0b3f89d06b0d8ecd20937075f35df61e75af597f5' \
    'cuda-pathfinder==1.10.2 --hash=sha256:8852df4715c81592b3eda8aa51dc5c1303116507eda5f4e0250305628ae8c8af' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
    'nvmath-python==1.1.0 --hash=sha256:253162a8e26fd1a24e9d1342a31d7cf52a8df56a05fcdb230f55e4a1648be9c9' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb'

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
    CUDA_PATH="/usr/local/cuda"

# How a container starts
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}"
LABEL org.opencontainers.image.title="cupy" \
    org.opencontainers.image.version="cupy-14.3.0-cuda12.8-py3.12" \
    org.opencontainers.image.description="cupy 14.3.0, CUDA 12.8, Python 3.12.13" \
    gpu-images.id="cupy-14.3.0-cuda12.8-py3.12-amd64" \
    gpu-images.tag="cupy-14.3.0-cuda12.8-py3.12" \
    gpu-images.name="cupy" \
    gpu-images.framework="cupy" \
    gpu-images.version="14.3.0" \
    gpu-images.cuda="12.8" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="525.60.13" \
    gpu-images.made="image"
