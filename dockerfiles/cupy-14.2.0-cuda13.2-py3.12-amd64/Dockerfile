# cupy-14.2.0-cuda13.2-py3.12-amd64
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
    'nvidia-cuda-nvrtc==13.2.86 --hash=sha256:8111c5130e967b78222ea2124145f8efe9ce201b752b2579a2513100a53be1c5' \
    'nvidia-cuda-runtime==13.2.86 --hash=sha256:3498247680dfddce31bad102af7e3e26fc795342a3cac64722bb0fa95e7f60f0' \
    'nvidia-nvjitlink==13.5.79 --hash=sha256:a5921ccc7a3b110952e60bfac6b4886d296f526d51c07beeef7e51113651dcf0'

# cuBLAS
RUN image-layer wheels \
    'nvidia-cublas==13.4.3.11 --hash=sha256:56682374ec2a1c386b20308a834ebb346c438db29db143e6e75b70b1b0009eea'

# cuFFT
RUN image-layer wheels \
    'nvidia-cufft==12.2.0.57 --hash=sha256:34da27fadf3979b0b042c43823f0530be8408b86df31ee0108e1ca0b621d4ef6'

# cuSPARSE and cuSOLVER
RUN image-layer wheels \
    'nvidia-cusolver==12.2.0.11 --hash=sha256:fab5778f6769947389a1a6abc07e635576825a08c0ffc68c3ae7f1392c794b42' \
    'nvidia-cusparse==12.7.10.12 --hash=sha256:25907c75e4db1581685f06f61cc6cdecc04611765516a52373e0a18ebd69fa00'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand==10.4.2.66 --hash=sha256:9bb3796a2f6223454b2e326e3d7572c1500cfa4d629de827676b4eeecd30ab0c'

# cupy-cuda13x
RUN image-layer wheels \
    'cupy-cuda13x==14.2.0 --hash=sha256:9aafadbe29db3d4285026044aafeb28f2a3de4bd0df70718ec6892b7d27a4ded'

# Python packages
RUN image-layer wheels \
    'cuda-pathfinder==1.10.2 --hash=sha256:8852df4715c81592b3eda8aa51dc5c1303116507eda5f4e0250305628ae8c8af' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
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
    org.opencontainers.image.version="cupy-14.2.0-cuda13.2-py3.12" \
    org.opencontainers.image.description="cupy 14.2.0, CUDA 13.2, Python 3.12.13" \
    gpu-images.id="cupy-14.2.0-cuda13.2-py3.12-amd64" \
    gpu-images.tag="cupy-14.2.0-cuda13.2-py3.12" \
    gpu-images.name="cupy" \
    gpu-images.framework="cupy" \
    gpu-images.version="14.2.0" \
    gpu-images.cuda="13.2" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="580.65.06" \
    gpu-images.made="image"
