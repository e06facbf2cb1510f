"""Which addresses a key and a skill may be sent to."""

import ipaddress
from urllib.parse import urlsplit

from agent_audit.errors import AuditError


def is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def check_endpoint(url: str) -> str:
    """Return the address if it is HTTPS, or HTTP on this machine, with no credentials in it."""
    try:
        parts = urlsplit(url)
        well_formed = bool(parts.hostname) and parts.port != 0 and parts.scheme in ("http", "https")
    except ValueError:
        well_formed = False
    if "@" in url or "?" in url:
        raise AuditError("The base URL holds credentials or a query. Put the key in an environment variable.")
    if not well_formed or not url.isprintable() or " " in url:
        raise AuditError(f"{url} is not an address. Give a base URL such as http://127.0.0.1:8080/v1.")
    if parts.scheme == "http" and not is_loopback(url):
        raise AuditError(f"{url}: plain HTTP is allowed only on this machine. Use https://.")
    return url.rstrip("/")
