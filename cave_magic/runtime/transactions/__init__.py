"""Steps as transactions on a namespace, and the history that undo and redo walk."""

from cave_magic.runtime.transactions.ledger import Ledger, Reverted, Timeline
from cave_magic.runtime.transactions.transaction import Transaction

__all__ = ["Ledger", "Reverted", "Timeline", "Transaction"]
