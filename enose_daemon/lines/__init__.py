"""What boards print and files hold, judged in one way for both. No I/O."""

from enose_daemon.lines.conditions import Quantity, condition_of
from enose_daemon.lines.error_codes import find_error_codes, may_be_error_code

__all__ = ["Quantity", "condition_of", "find_error_codes", "may_be_error_code"]
