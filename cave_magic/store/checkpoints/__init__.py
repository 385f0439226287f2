"""The conversation and the variables in one signed file, in a folder or at an fsspec URL."""

from cave_magic.store.checkpoints.operations import Checkpoint, Saved, load, save
from cave_magic.store.checkpoints.places import Listed, available

__all__ = ["Checkpoint", "Listed", "Saved", "available", "load", "save"]
