"""One verdict for each check of a web task. SkillShift evaluates after every step."""

from collections.abc import Sequence

from skilldesk_grading.browser.client import Browser
from skilldesk_grading.core.errors import FatalError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.text import clip, one_line
from skilldesk_grading.core.transcript import NO_ANSWER
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.assertions.evidence import Grade, not_graded
from skilldesk_grading.graders.assertions.judge import judge_material
from skilldesk_grading.graders.assertions.judge_input import JudgeInput
from skilldesk_grading.graders.protocol import Grader, Services
from skilldesk_grading.graders.web.texts import Reading, Requirement, of_answer, of_page
from skilldesk_grading.graders.web.urls import check_url
from skilldesk_grading.models.client import Models
from skilldesk_schemas.formats.web_task import IMPOSSIBLE, AnswerCheck, Helper, UrlCheck, WebCheck
from skilldesk_schemas.results.verdicts import Verdict

_TEXT_BYTES = 300_000  # A whole page's HTML may be the text.


class WebGrader(Grader):
    """Reads the browser after each step, and asks the judge only while the task could pass."""

    def __init__(self, trial: Trial, report: Report) -> None:
        super().__init__(trial, report)
        self._checks = trial.web_checks.items
        self._latest: Sequence[Grade | Reading] = ()
        self._undecided: Sequence[Grade] = ()  # Of a step that may have been a success.
        self._judged: dict[tuple[str, Requirement], Grade] = {}  # By the text that was judged.
        self._spent = Graded(())

    async def after_browser_step(self, browser: Browser, models: Models) -> bool:
        self._latest = [await self._read(check, browser) for check in self._checks]
        for each in self._latest:
            if any(grade.status == "failed" for grade in self._grades()):
                return False
            await self._ask(each, models)
            if self._spent.fatal:
                raise FatalError(self._spent.fatal, self._spent.remedy)
        statuses = {grade.status for grade in self._grades()}
        if "failed" not in statuses:
            self._undecided = self._grades() if "ungraded" in statuses else ()
        return statuses == {"passed"}

    async def after_sandbox(self, outcome: Outcome, services: Services) -> None:
        self._report("grading")
        if not self._undecided:
            for each in self._latest:  # So that each check has a verdict of its own.
                await self._ask(each, services.models)
        # A later failure does not show that the step which was left open was one.
        grades = self._undecided or self._grades()
        idle = [Grade("failed", "The agent took no step")] * len(self._checks)
        self._write(grades or idle, outcome)

    def leave_ungraded(self, outcome: Outcome) -> None:
        if self._undecided:  # A pass there would have come before any crash or time limit.
            outcome.record.stop_reason = NO_ANSWER
        self._write([not_graded(outcome.error)] * len(self._checks), outcome)

    def _write(self, grades: Sequence[Grade], outcome: Outcome) -> None:
        verdicts = tuple(
            Verdict(check.text, grade.status, grade.evidence)
            for check, grade in zip(self._checks, grades, strict=True)
        )
        graded = self._spent._replace(verdicts=verdicts)
        outcome.set_graded(redacted(graded, self._trial.secret_values()))

    async def _read(self, check: WebCheck, browser: Browser) -> Grade | Reading:
        view = browser.view
        if view.foreign_url:
            return Grade(
                "failed", f"A tab left the task's sites: {one_line(view.foreign_url, 300)}"
            )
        if isinstance(check, UrlCheck):
            return await check_url(check, browser)
        if isinstance(check, AnswerCheck):
            gave_up = view.ending == "report_infeasible"
            return of_answer(check, IMPOSSIBLE if gave_up else view.said)
        if isinstance(locator := check.locator, Helper):
            locator = f"func:{locator.name}({', '.join(['__page__', *map(repr, locator.args)])})"
        if (text := await browser.read(check.url, locator, check.prep_actions)) is None:
            return not_graded(f"{one_line(check.url, 300)} gave a server error")
        return of_page(check, text)

    def _grades(self) -> list[Grade]:
        """Of the latest step, as far as they are known."""
        return [grade for each in self._latest if (grade := self._known(each))]

    def _grade(self, reading: Reading, requirement: Requirement) -> Grade | None:
        literal = reading.literally(requirement, has_judge=self._trial.judge is not None)
        return literal or self._judged.get((reading.text, requirement))

    def _known(self, reading: Grade | Reading) -> Grade | None:
        """None while it waits for the judge."""
        if isinstance(reading, Grade):
            return reading
        grades = [self._grade(reading, each) for each in reading.requirements]
        for status in ("failed", "ungraded"):
            if worst := next((each for each in grades if each and each.status == status), None):
                return worst
        if None in grades:
            return None
        evidence = "; ".join(dict.fromkeys(each.evidence for each in grades if each))
        return Grade("passed", evidence or "The reference is blank, so any text passes")

    async def _ask(self, reading: Grade | Reading, models: Models) -> None:
        trial = self._trial
        if isinstance(reading, Grade) or self._known(reading):
            return
        assert trial.judge
        subject, text = reading.subject, redacted(reading.text, trial.secret_values())
        pending = (each for each in reading.requirements if not self._grade(reading, each))
        claims = {each: each.claim(subject) for each in pending}
        material = JudgeInput((("The task", trial.prompt), (subject, clip(text, _TEXT_BYTES))))
        said = await judge_material(
            list(claims.values()), material, models, trial.judge, trial.timeout_s
        )
        for requirement, claim in claims.items():
            grade = said.grades[claim]
            if grade.status != "ungraded":
                grade = grade._replace(evidence=f"Judge: {grade.evidence}")
            self._judged[reading.text, requirement] = grade
        self._spent = self._spent.followed_by(said.graded())
