"""Turns a checkpoint into one verified ONNX file. Needs the `train` extra."""

from adapos_export.onnx_file import export

__all__ = ["export"]
