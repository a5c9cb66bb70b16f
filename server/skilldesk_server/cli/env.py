"""`skilldesk env status`: whether SkillShift's sites have an address, and answer there."""

import argparse
import asyncio
import sys

import httpx2

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.values import NUMBER
from skilldesk_grading.kinds.web.sites import address_of, is_one_instance, login_of, unset_of
from skilldesk_schemas.formats.web_sites import VERSIONS, WEB_SITES
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli.flags import parser_of


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("status",), help="list each site's addresses, and ask them")
    text = "how long to wait for an answer (default: 15)"
    add("--timeout", type=parser_of(NUMBER), default=15, metavar="SECONDS", help=text)
    add("--no-probe", action="store_true", help="read the variables, and ask no site")


def execute(args: argparse.Namespace) -> int:
    try:
        urls = {(s, v): address_of(s, v) for s in WEB_SITES.values() for v in VERSIONS}
    except InvalidInput as error:
        print(f"skilldesk env: {error}", file=sys.stderr)
        return error.exit_code
    known = list(dict.fromkeys(filter(None, urls.values())))
    answers = {} if args.no_probe else asyncio.run(_probe_all(known, args.timeout))
    for (site, version), url in urls.items():
        state = f"{url}  {answers[url][1] if answers else 'not asked'}" if url else "not set"
        print(harmless(f"{site.name:<10} {version}  {site.variable(version):<18} {state}"))
    for site in dict.fromkeys(site for (site, _), url in urls.items() if url):
        if is_one_instance(site):
            print(f"{site.name} has one address for both versions, so `tgt` needs --site-command.")
        if unset := unset_of(login_of(site)):
            print(f"A task that signs in to {site.name} needs {' and '.join(unset)}.")
    if not known:
        print("No site has an address. Set the variables of those that you run.")
    return 0 if known and all(is_up for is_up, _ in answers.values()) else 3


async def _probe_all(urls: list[str], timeout_s: float) -> dict[str, tuple[bool, str]]:
    # No proxy and no redirect: only the addresses that the user gave are asked.
    async with httpx2.AsyncClient(trust_env=False, timeout=None) as client:
        answers = await asyncio.gather(*(_probe(client, url, timeout_s) for url in urls))
    return dict(zip(urls, answers, strict=True))


async def _probe(client: httpx2.AsyncClient, url: str, timeout_s: float) -> tuple[bool, str]:
    try:
        async with asyncio.timeout(timeout_s), client.stream("GET", url) as response:
            is_up = response.status_code < 500
            return is_up, f"{'up' if is_up else 'down'} (HTTP {response.status_code})"
    except TimeoutError:
        return False, f"down (no answer in {timeout_s:g} s)"
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        return False, f"down ({one_line(str(error) or type(error).__name__, 100)})"
