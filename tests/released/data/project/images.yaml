# yaml-language-server: $schema=./images.schema.json
schema: 1
repository: localhost:5000/gpu
x-small: &small {framework: onnxruntime, cuda: none}
.house: &house
  url: https://packages.invalid/python
  packages: [House_Model]
defaults:
  python: "3.12"
images:
  - <<: *small
    arch: [x86_64, linux/arm64]
  - <<: *small
    name: App
    packages: ["Six >=1.16, <2", "Requests[socks]", house-model==1.0]
    requirements: requirements.txt
    indexes:
      - {<<: *house, name: Our.House}
    ca_certificates: company-ca.pem
    apt: [Less, jq=1.6-2.1]
    ssh: yes
    cpu: x86-64-v2
    base: Debian:13-slim
    env:
      GREETING: it costs $5
      EMPTY: ""
    copy:
      - train.sh
      - src: /opt/mapped
      - "src:/opt/colon"
      - {from: settings.toml, to: /etc/from/}
      - {source: app, target: relative}
      - {src: app/my notes.txt, dest: /etc/dest/notes.txt}
  - Framework: ONNXRuntime
    CUDA: cpu
    version: 1.32
    python: 3.11
    name: mapped
    packages: house-model
    indexes:
      house: *house
    env: [MODE=a=b, LEVEL=3.10]
    base: ubuntu:24.04@sha256:1111111111111111111111111111111111111111111111111111111111111111
    ssh: off
  - {framework: cuda, cuda: "12.8", cudnn: "9.10", devel: true, gpus: [RTX 3090, sm_90, 7.5]}
  - {framework: [Torch, tf], version: "2.10", cuda: 12.8, cudnn: 9, cpu: haswell, gpus: A100}
exclude:
  - {framework: tensorflow}
