"""Ultralytics' utilities, kept quiet and away from the network and the user's settings."""

import os
import tempfile
from types import ModuleType

SETTINGS = tempfile.TemporaryDirectory()


def torch_utils() -> ModuleType:
    os.environ.update(
        YOLO_CONFIG_DIR=SETTINGS.name, YOLO_OFFLINE="true", YOLO_VERBOSE="false", YOLO_AUTOINSTALL="false"
    )
    from ultralytics.utils import torch_utils as module  # it reads those on import

    return module
