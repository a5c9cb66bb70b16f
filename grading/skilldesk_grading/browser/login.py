"""Signs in to a site through its form."""

import os
from typing import NamedTuple

from playwright.sync_api import BrowserContext, Error

from skilldesk_grading.browser.protocol import BrowserError, CannotStart
from skilldesk_grading.core.web import Login, WebSite


class _Form(NamedTuple):
    path: str
    user: str
    password: str


_FORMS = {
    "gitlab": _Form("/users/sign_in", "#user_login", "#user_password"),
    "magento": _Form("", "#username", "#login"),
    "wordpress": _Form("/wp-login.php", "#user_login", "#user_pass"),
}
_TIMEOUT_MS = 60_000
# Not `fill`, which types where the focus is: WordPress moves it to the name 200 ms after loading.
_SET = """(field, value) => {
    field.value = value;
    for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, {bubbles: true}));
}"""


def log_in(context: BrowserContext, site: WebSite, login: Login) -> None:
    form, variables = _FORMS[site.name], (login.user_variable, login.password_variable)
    if unset := [name for name in variables if not os.environ.get(name)]:
        raise BrowserError(f"the task logs in to {site.name}; set {' and '.join(unset)}")
    address = site.url + form.path
    with context.new_page() as page:
        page.set_default_timeout(_TIMEOUT_MS)
        try:
            page.goto(address)
            if not page.locator(form.password).count():
                raise BrowserError(f"{address} shows no login form of {site.name}")
            for field, name in zip((form.user, form.password), variables, strict=True):
                page.locator(field).first.evaluate(_SET, os.environ[name])
            with page.expect_navigation(wait_until="domcontentloaded") as navigation:
                page.locator(form.password).first.press("Enter")
            response = navigation.value
            status = response.status if response else 200
            refused = page.locator(form.password).and_(page.locator("[type=password]")).count()
        except Error as error:
            # The lines after the first are a log of calls, which may quote what was typed.
            reason = error.message.partition("\n")[0]
            raise BrowserError(f"could not log in at {address} ({reason})") from None
    if status >= 500:
        raise BrowserError(f"could not log in at {address} (HTTP {status})")
    if refused or status >= 400:  # Further tries could lock the account.
        raise CannotStart(f"{address} refused the login; check {' and '.join(variables)}")
