"""Other servers on the same ONNX file. Each runs in a venv of its own, without adapos."""
