"""What a model is told about variables. Looking never changes or consumes a value."""

from cave_magic.runtime.describe.briefing import Briefing, Told, brief, describe
from cave_magic.runtime.describe.labels import Labels, literals_in
from cave_magic.runtime.describe.objects import register_describer
from cave_magic.runtime.describe.previews import preview
from cave_magic.runtime.describe.tables import Column, Table, table_profile

__all__ = [
    "Briefing",
    "Column",
    "Labels",
    "Table",
    "Told",
    "brief",
    "describe",
    "literals_in",
    "preview",
    "register_describer",
    "table_profile",
]
