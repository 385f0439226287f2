"""Finding secrets, and keeping them out of everything that leaves the kernel."""

from cave_magic.privacy.names import looks_secret
from cave_magic.privacy.redactor import Redactor, outgoing
from cave_magic.privacy.shapes import REDACTED

__all__ = ["REDACTED", "Redactor", "looks_secret", "outgoing"]
