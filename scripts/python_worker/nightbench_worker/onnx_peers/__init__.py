"""The runtimes that take ONNX files. A timed process holds no PyTorch."""
