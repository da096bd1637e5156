# The runtimes of the Python worker's backends. See docs/backends.md.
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
  - pip
  - pip:
      - onnx==1.22.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - openvino==2026.5.*
