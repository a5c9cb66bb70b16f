"""Keeps Chromium to a task's sites."""

from collections.abc import Iterable
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443}
_QUIET = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
)


def endpoint(url: str) -> tuple[str, int] | None:
    """The host and port of a web address. None for any other text."""
    try:
        parts = urlsplit(url.removeprefix("blob:"))
        if parts.scheme in _PORTS and parts.hostname:
            return parts.hostname.encode("idna").decode(), parts.port or _PORTS[parts.scheme]
    except ValueError:
        pass
    return None


def is_blank(url: str) -> bool:
    return not url or url.partition("#")[0] == "about:blank"


def chromium_flags(site_urls: Iterable[str]) -> list[str]:
    """Send all but the sites to a proxy whose name does not resolve.

    Playwright's routes would miss redirects, WebSockets and workers. The network stack sees all.
    """
    endpoints = sorted(set(filter(None, map(endpoint, site_urls))))
    direct = (f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in endpoints)
    resolved = (f"EXCLUDE {host}" for host, _ in endpoints)
    return [
        *_QUIET,
        "--proxy-server=http://refused.invalid",
        f"--proxy-bypass-list=<-loopback>;{';'.join(direct)}",  # Loopback is direct by default.
        f"--host-resolver-rules=MAP * ~NOTFOUND, {', '.join(resolved)}",
        "--webrtc-ip-handling-policy=disable_non_proxied_udp",
        "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # The headless shell's name.
    ]
