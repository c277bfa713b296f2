"""Everything that the lab has measured, learned and answered, in one SQLite file."""

from enose_daemon.store.database import Store
from enose_daemon.store.errors import CannotWrite, Damage, Damaged, StoreError

__all__ = ["CannotWrite", "Damage", "Damaged", "Store", "StoreError"]
