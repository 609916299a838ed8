"""Turns a checkpoint into one verified ONNX file. Needs the `train` extra."""
