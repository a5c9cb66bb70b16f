"""What a web task's trial carries: a session for the browser, and checks for the grader alone."""

from dataclasses import dataclass, field

from skilldesk_grading.core.model import ModelChoice
from skilldesk_schemas.formats.web_task import WebCheck


@dataclass(frozen=True, slots=True)
class Login:
    """The names of the user's variables, so that no secret travels with a trial."""

    user_variable: str
    password_variable: str


@dataclass(frozen=True, slots=True)
class WebSite:
    name: str  # gitlab, magento or wordpress.
    url: str  # Of the version that the condition asks for, without a trailing slash.
    login: Login | None = None  # With one, the browser signs in before the task starts.


@dataclass(frozen=True, slots=True)
class WebSession:
    """All that the browser and the agent may know. It holds no answer."""

    site: str
    version: str  # v1 or v2.
    task_id: int
    sites: tuple[WebSite, ...]  # The only ones that the browser may reach. The task's own is first.
    start_urls: tuple[str, ...]  # One for each tab.
    intent_template_id: int | None = None
    geolocation: tuple[float, float] | None = None  # Latitude and longitude.
    drift_seed: int | None = None  # Under a `-perc` condition.
    overlay: str | None = None  # once, multiple or random, under an `-exec` condition.
    seed: int = 42  # For the `random` overlay.
    changes_site: bool = False  # So it has the site to itself, and a reset follows.
    browser: str | None = None  # A Chromium's path. None is the one on PATH.
    headed: bool = field(default=False, compare=False)

    @property
    def uid(self) -> str:
        return f"skillshift.{self.site}.{self.version}.{self.task_id}"

    @property
    def family_id(self) -> str:
        return f"skillshift.{self.site}.{self.task_id}"

    @property
    def legacy_id(self) -> str:
        return f"myBenchmark.{self.task_id}"


@dataclass(frozen=True, slots=True)
class WebChecks:
    """A task's evaluators, with the sites' addresses filled in. All must pass."""

    items: tuple[WebCheck, ...]
    judge: ModelChoice | None = None  # None under --no-judge, or if no evaluator asks one.
