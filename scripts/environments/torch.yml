# PyTorch for the torch-eager and torch-inductor backends. See docs/backends.md.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.13=cpu_mkl*
  - torchvision=0.28=cpu*
  - timm=1.0.27
  - transformers=5.17
  - safetensors
  - jemalloc=5.3
  - gxx=14
