# app-1.32.0-cpu-py3.12-amd64
# Generated from the matrix and lock.json. To change it, edit the matrix and run `render`.

ARG BASE=debian:13-slim

FROM ${BASE} AS base
LABEL gpu-images.made=stage
USER root

# COPY gives its target folder the time of day, and so a new digest. A whole tree, copied to /, keeps its times.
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
RUN image-layer run python3 -m pip install --quiet --no-compile --target /opt/installers \
    --no-deps --only-binary :all: --require-hashes -r /tmp/installers.txt
COPY install-conda /usr/local/sbin/

FROM installers AS python
COPY conda.txt /tmp/
RUN image-layer run sh -c 'install-conda /tmp/conda.txt /opt/python && cp /opt/installers/bin/uv /opt/python/bin/' \
    && image-layer run sh -c 'mkdir -p /tree/opt && mv /opt/python /tree/opt/'

FROM system
COPY --from=python /tree /
ENV PATH=/opt/python/bin:/opt/user/bin:/usr/local/cuda/bin:/usr/local/nvidia/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

RUN image-layer apt openssh-server

# Python packages
RUN image-layer wheels \
    'flatbuffers==26.12.11 --hash=sha256:d66fbef33012bcb895eed8254f91ced8c3d5ef4ed6019ae3fe96195edd53e6b3' \
    'numpy==2.5.5 --hash=sha256:704d819265e5d1064d932968e9ee85fff2103ccc78c05b878c06943ba27b8507' \
    'onnxruntime==1.32.0 --hash=sha256:99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8' \
    'packaging==26.4 --hash=sha256:81383611a09c1bc0b08b76e0fd5829d7c6824c65b27a6aee339da133f4233ea2' \
    'pip==26.3.1 --hash=sha256:5a08f47025d7d2502ca1434017098ba9ad26ab253cbfde8065aa4accc0d22afb' \
    'protobuf==7.37.1 --hash=sha256:bd78ca54d30a0569dafd4230d20891906145c06a98343e83bf71b186fca81417'

# Any user can work here: with `--user`, files made in a mounted folder keep their owner.
COPY entrypoint start-ssh /usr/local/bin/
COPY constraints.txt /etc/gpu-images/
RUN image-layer run sh -c 'groupadd --non-unique --gid 1000 user \
    && useradd --non-unique --uid 1000 --gid 1000 --password "*" --shell /bin/bash --no-log-init user \
    && install -d -m 1777 -o 1000 -g 1000 /home/user /opt/user /workspace \
    && echo "PATH=$PATH" >/etc/profile.d/gpu-images.sh'
ENV HOME="/home/user" \
    USER="user" \
    LANG="C.UTF-8" \
    TINI_VERBOSITY="0" \
    PYTHONUSERBASE="/opt/user" \
    PIP_CONSTRAINT="/etc/gpu-images/constraints.txt" \
    UV_CONSTRAINT="/etc/gpu-images/constraints.txt" \
    SSL_CERT_FILE="/etc/ssl/certs/ca-certificates.crt" \
    REQUESTS_CA_BUNDLE="/etc/ssl/certs/ca-certificates.crt" \
    PIP_CERT="/etc/ssl/certs/ca-certificates.crt"

COPY certificates/ /usr/local/share/ca-certificates/
RUN image-layer run update-ca-certificates

RUN image-layer apt less jq=1.6-2.1

# Your packages
RUN image-layer wheels \
    'certifi==2026.10.19.post1 --hash=sha256:1324c476b4811eff41a8bc2122cd0bbd4d9c7234c725446d99ab1612b3a7fdd2' \
    'charset-normalizer==3.5.3 --hash=sha256:e5e4785d8a0adeadfbdf75f4efc357911842674651cbafd7e97f69b11ec3cbc6' \
    'idna==3.22 --hash=sha256:31a31af1332d71003834bba75d6ace36b5c68932a27e803d745d3fb0e78988e4' \
    'pysocks==1.7.1 --hash=sha256:2725bd0a9925919b9b51739eea5f9e2bae91e83288108a9ad338b2e3a4435ee5' \
    'requests==2.34.2 --hash=sha256:2a0d60c172f83ac6ab31e4554906c0f3b3588d37b5cb939b1c061f4907e278e0' \
    'six==1.17.0 --hash=sha256:4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274' \
    'typing-extensions==4.16.0 --hash=sha256:481caa481374e813c1b176ada14e97f1f67a4539ce9cfeb3f350d78d6370c2e8' \
    'urllib3==2.8.1 --hash=sha256:12e17a1ecf5a4b92c85b50e43c624b039033bf0ffadb98f77cd8e53fa57b0435'

# Your packages, from our.house
RUN image-layer wheels --index https://packages.invalid/python \
    'house-model==1.0 --hash=sha256:7cc678be3b80cb25afb94a49052f7f8f428a66acccdc00a6897400ba92cb268a'
COPY --chown=1000:1000 ["copy/1/file", "/workspace/train.sh"]
COPY --chown=1000:1000 ["copy/2/", "/opt/mapped"]
COPY --chown=1000:1000 ["copy/3/", "/opt/colon"]
COPY --chown=1000:1000 ["copy/4/file", "/etc/from/settings.toml"]
COPY --chown=1000:1000 ["copy/5/", "/workspace/relative"]
COPY --chown=1000:1000 ["copy/6/file", "/etc/dest/notes.txt"]
ENV GREETING="it costs \$5" \
    EMPTY=""

USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["/usr/bin/tini", "--", "/usr/local/bin/entrypoint"]
CMD ["bash"]
ARG BASE
LABEL org.opencontainers.image.base.name="${BASE}" \
    org.opencontainers.image.title="app" \
    org.opencontainers.image.version="app-1.32.0-cpu-py3.12" \
    org.opencontainers.image.description="app 1.32.0, Python 3.12.13" \
    gpu-images.id="app-1.32.0-cpu-py3.12-amd64" \
    gpu-images.tag="app-1.32.0-cpu-py3.12" \
    gpu-images.name="app" \
    gpu-images.framework="onnxruntime" \
    gpu-images.version="1.32.0" \
    gpu-images.cuda="none" \
    gpu-images.python="3.12.13" \
    gpu-images.cpu="x86-64-v2" \
    gpu-images.made="image"
