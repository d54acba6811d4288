# Popular packages for `python -m benchmarks.imports`. The list was fixed before its first run.
schema: 1

images:
  - name: popular
    framework: pytorch
    version: "2.16"
    cuda: "13.2"
    python: "3.12"
    packages: [
      accelerate, albumentations, av, bitsandbytes, datasets, diffusers, einops, faiss-cpu, fastapi, h5py, imageio,
      kornia, librosa, lightgbm, lightning, matplotlib, numba, onnx, opencv-python, pandas, peft, pillow, polars,
      pyarrow, pycocotools, safetensors, scikit-image, scikit-learn, scipy, sentence-transformers, sentencepiece,
      shapely, soundfile, spacy, tensorboard, tiktoken, timm, tokenizers, torchaudio, torchcodec, torchmetrics,
      torchvision, transformers, xgboost,
    ]
