"""Places every snapshot of a recording, from all that the recording and its site file offer."""

from adapos_training.teacher.place import place

__all__ = ["place"]
