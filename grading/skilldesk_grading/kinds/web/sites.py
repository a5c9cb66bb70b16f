"""A site's address and login, which come from the user's variables and have no default."""

import os
from urllib.parse import urlsplit

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.web import Login, WebSite
from skilldesk_schemas.formats.web_sites import WEB_SITES, Site


def address_of(site: Site, version: str) -> str | None:
    """The message never repeats the value, which may hold a password."""
    variable = site.variable(version)
    url = os.environ.get(variable, "").strip().rstrip("/")
    if not url:
        return None
    try:
        parts = urlsplit(url)
        is_plain = parts.hostname and parts.port != 0 and not (parts.query or parts.fragment)
    except ValueError:
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https") or len(url.split()) > 1:
        raise InvalidInput(
            f"{variable} is not a site's address; write it as http://HOST:PORT, with any path",
            (variable,),
        )
    if "@" in parts.netloc:
        login = login_of(site)
        raise InvalidInput(
            f"{variable} holds a login, which the run would store; move that to "
            f"{login.user_variable} and {login.password_variable}",
            (variable,),
        )
    return url


def is_one_instance(site: Site) -> bool:
    """Whether both versions have the same address, so that only a switch tells them apart."""
    first, second = (_place(address_of(site, version) or "") for version in ("v1", "v2"))
    return first == second and bool(first[0])


def _place(url: str) -> tuple[str | None, int | None, str]:
    parts = urlsplit(url)
    host = "localhost" if parts.hostname in ("127.0.0.1", "::1") else parts.hostname
    return host, None if parts.port in (80, 443) else parts.port, parts.path


def login_of(site: Site) -> Login:
    """Magento's variables may be named as the site is, or as its addresses are."""
    stem = site.stem if os.environ.get(f"{site.stem}_USER") else site.name.upper()
    return Login(f"{stem}_USER", f"{stem}_PASSWORD")


def unset_of(login: Login) -> list[str]:
    return [name for name in (login.user_variable, login.password_variable) if not os.getenv(name)]


def site_for(name: str, version: str, signs_in: bool, options: Options) -> WebSite:
    """A dry run needs no address and no login."""
    site = WEB_SITES[name]
    url, login = address_of(site, version), login_of(site) if signs_in else None
    if url is None and not options.dry_run:
        variable = site.variable(version)
        raise Unavailable(
            f"{name} {version} has no address; set {variable} to that of your own copy", (variable,)
        )
    if login and (unset := unset_of(login)) and not options.dry_run:
        raise Unavailable(f"a task signs in to {name}; set {' and '.join(unset)}", tuple(unset))
    if version == "v2" and not options.site_command and is_one_instance(site):
        raise InvalidInput(
            f"{site.variable('v1')} and {site.variable('v2')} are the same address, so `tgt` "
            "would only repeat `src`; give --site-command to switch the site, or run only the "
            "`src` conditions",
            ("site_command",),
        )
    return WebSite(name, url or site.placeholder, login)
