# A second matrix in the same folder: the images in ../registry.
defaults: {python: "3.12"}
images:
  - {name: released, framework: onnxruntime, cuda: none, arch: [amd64, arm64]}
  - {name: released-gpu, framework: pytorch, version: "2.10", cuda: "12.8", gpus: A100}
