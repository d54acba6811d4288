# tensorflow-2.22.0-cuda12.8-cudnn9.10-py3.12-amd64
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
    'nvidia-nccl-cu12==2.32.7 --hash=sha256:bd5afed3ab97da24cfa7986abf061f84cb651f507d6b46ab12a0518f45cf5a4b'

# NVSHMEM and CUPTI
RUN image-layer wheels \
    'nvidia-cuda-cupti-cu12==12.8.90 --hash=sha256:ea0cb07ebda26bb9b29ba82cda34849e73c166c18162d3913575b0c9db9a6182' \
    'nvidia-nvshmem-cu12==3.4.5 --hash=sha256:042f2500f24c021db8a06c5eec2539027d57460e1c1a762055a6554f72c369bd'

# cuRAND
RUN image-layer wheels \
    'nvidia-curand-cu12==10.3.9.90 --hash=sha256:b32331d4f4df5d6eefa0554c565b626c7216f87a06a4f56fab27c3b68a830ec9'

# CUDA compiler
RUN image-layer wheels \
    'nvidia-cuda-nvcc-cu12==12.8.93 --hash=sha256:2d6dc36fb7cb5ac9c0b8825bc13d193c35487a315664007287d0126531238011'

# tensorflow
RUN image-layer wheels \
    'tensorflow==2.22.0 --hash=sha256:f27fe0cc44131c88943ab59a1b3f9339c0be7c9b83b8540b547387c8900c7dae'

# Python packages
RUN image-layer wheels \
    'absl-py==2.5.1 --hash=sha256:721200f2f0e9960f2ca9dc3a2a706b201f5f75d812c158f059cbbe29eeafbdb8' \
    'astunparse==1.6.3 --hash=sha256:c2652417f2c8b5bb325c885ae329bdf3f86424075c4fd1a128674bc6fba4b8e8' \
    'certifi==2026.10.19.post1 --hash=sha256:1324c476b4811eff41a8bc2122cd0bbd4d9c7234c725446d99ab1612b3a7fdd2' \
    'charset-normalizer==3.5.3 --hash=sha256:e5e4785d8a0adeadfbdf75f4efc357911842674651cbafd7e97f69b11ec3cbc6' \
    'flatbuffers==26.12.11 --hash=sha256:d66fbef33012bcb895eed8254f91ced8c3d5ef4ed6019ae3fe96195edd53e6b3' \
    'gast==0.7.0 --hash=sha256:99cbf1365633a74099f69c59bd650476b96baa5ef196fec88032b00b31ba36f7' \
    'google-pasta==0.2.0 --hash=sha256:b32482794a366b5366a32c92a9a9201b107821889935a02b3e51f6b432ea84ed' \
    'grpcio==1.86.1 --hash=sha256:9c0c24336610a4a02607336b73ddd12d8751cbff6fb1d6e3ba937ef30a3bffb5' \
    'h5py==3.14.0 --hash=sha256:0cbd41f4e3761f150aa5b662df991868ca533872c95467216f2bec5fcad84882' \
    'idna==3.22 --hash=sha256:31a31af1332d71003834bba75d6ace36b5c68932a27e803d745d3fb0e78988e4' \
    'keras==3.16.0 --hash=sha256:f79877ec97dd8c654dd1ac35f8ed4fa28f0bd35997789ee34d16543457089f88' \
    'libclang==18.1.1 --hash=sha256:c533091d8a3bbf7460a00cb6c1a71da93bffe148f172c7d03b1c31fbf8aa2a0b' \
    'markdown-it-py==4.4.0 --hash=sha256:54aabf22be5c222fb6267aa11bed4c616658c7cee1ba0dc9bd87a1e3258395ad' \
    'mdurl==0.1.2 --hash=sha256:84008a41e51615a49fc9966191ff91509e3c40b939176e643fd50a5c2196b8f8' \
    'ml-dtypes==0.7.0 --hash=sha256:3c4e47f553a04d33886160a9600e2313e5bee8c1c3da997baa23c8fecbfab189' \
    'namex==0.1.0 --hash=sha256:e2012a474502f1e2251267062aae3114611f07df4224b6e06334c57b0f2ce87c' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
    'opt-einsum==3.4.0 --hash=sha256:69bb92469f86a1565195ece4ac0323943e83477171b91d24c35afe028a90d7cd' \
    'optree==0.20.0 --hash=sha256:5c4ed341ea1ee7eb04eff01527b88a868cb19aac672a667e0aefadf7d14c0260' \
    'packaging==26.4 --hash=sha256:81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb' \
    'protobuf==7.37.1 --hash=sha256:bd78ca54d30a0569dafd4230d20891906145c06a98343e83bf71b186fca81417' \
    'pygments==2.21.1 --hash=sha256:25abec17e464ad42ce80606a0f2f9d9097c59868e168ec41f28620c1d74f15e6' \
    'requests==2.34.2 --hash=sha256:2a0d60c172f83ac6ab31e4554906c0f3b3588d37b5cb939b1c061f4907e278e0' \
    'rich==15.0.0 --hash=sha256:33bd4ef74232fb73fe9279a257718407f169c09b78a87ad3d296f548e27de0bb' \
    'six==1.17.0 --hash=sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274' \
    'termcolor==3.4.0 --hash=sha256:eacb73868bc126e423bce347b91a8bbe437851dd2ac6adaf917bfcb087b44d76' \
    'typing-extensions==4.16.0 --hash=sha256:481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8' \
    'urllib3==2.8.1 --hash=sha256:12e17a1ecf5a4b92c85b50e43c624b039033bf0ffadb98f77cd8e53fa57b0435' \
    'wheel==0.48.0 --hash=sha256:3217dcc807155e45db462d7ef2431f5ddda0d7273b700d05a67b271ceb1287ab' \
    'wrapt==2.5.2 --hash=sha256:092472b7b1494deef40dac5e9f6295013a9d51b112b5fbc4350f64dc2574e46a'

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
LABEL org.opencontainers.image.title="tensorflow" \
    org.opencontainers.image.version="tensorflow-2.22.0-cuda12.8-cudnn9.10-py3.12" \
    org.opencontainers.image.description="tensorflow 2.22.0, CUDA 12.8, cuDNN 9.10.2.21, Python 3.12.13" \
    gpu-images.id="tensorflow-2.22.0-cuda12.8-cudnn9.10-py3.12-amd64" \
    gpu-images.tag="tensorflow-2.22.0-cuda12.8-cudnn9.10-py3.12" \
    gpu-images.name="tensorflow" \
    gpu-images.framework="tensorflow" \
    gpu-images.version="2.22.0" \
    gpu-images.cuda="12.8" \
    gpu-images.cudnn="9.10.2.21" \
    gpu-images.python="3.12.13" \
    gpu-images.min-driver="525.60.13" \
    gpu-images.made="image"
