# The spellings that images.yaml beside it does not have. It is listed, and never locked.
Schema: 1.0
Repository: LOCALHOST:5000/Team/GPU/
x-older: &older ["11.8", 12]
Defaults: {Python: 3.10, cudnn: 9, gpus: sm_86, devel: no}
Images:
  - framework: [PyTorch, TF, jax, onnxruntime, cupy, mxnet, caffe, exla, cuda]
    cuda: 12.8
  - {framework: torch, version: [2.7.0+cu118, 2.8.0rc1], cuda: [*older, CPU], cudnn: null, python: ~}
  - {framework: mxnet, version: 1.8.0.post0, cuda: 11.2.2, cudnn: 8.1.1.33, python: 3.8.20, name: Old_MX.net-1}
  - {framework: [cuda, jax], cuda: [None, 13], arch: [X86-64, aarch64], cpu: [Haswell], devel: on}
  - {framework: tensorflow, name: [one], arch: [linux/amd64, linux/arm64/v8], ssh: FALSE, apt: "libc6:i386"}
  - {framework: cupy, name: dropped, arch: [amd64, arm64], env: A=1, copy: {train.sh: null}}
Exclude:
  - {name: dropped, arch: [AArch64]}
  - {framework: Torch, version: 2.8.0rc1, cuda: [11, none], cudnn: null}
