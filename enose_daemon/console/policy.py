"""What a browser may do with the console's pages: load from the daemon alone, and never frame them."""

from base64 import b64encode
from hashlib import sha256

from enose_daemon.console.printing import STYLE

_RECORD_STYLE = f"'sha256-{b64encode(sha256(STYLE.encode()).digest()).decode()}'"
_OWN_FILES = ("script-src 'self'", "connect-src 'self'", "img-src 'self' data:")


def _headers(*allowed: str) -> dict[str, str]:
    rules = ("default-src 'none'", "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'", *allowed)
    return {
        "Content-Security-Policy": "; ".join(rules),
        "X-Frame-Options": "DENY",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        # Checked again on each load, so that an upgrade never leaves old scripts beside new ones.
        "Cache-Control": "no-cache",
    }


# A record that was fetched with the token opens from memory, under this policy. Trusted types forbid innerHTML.
CONSOLE = _headers(*_OWN_FILES, f"style-src 'self' {_RECORD_STYLE}", "require-trusted-types-for 'script'")
REFERENCE = _headers(*_OWN_FILES, "style-src 'self'")
RECORD = _headers(f"style-src {_RECORD_STYLE}", "img-src data:")
