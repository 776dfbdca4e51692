"""Players for any game that has a kit. The names here are public; so are those of `solver` and `kit`."""

import os

import lazy_loader

# onnxruntime writes a device id as it is imported, by us or by PyTorch's exporter, unless this is set by then.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
