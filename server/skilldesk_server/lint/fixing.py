"""Applies fixes to a text, keeping only those that a fresh check shows to be an improvement."""

import os
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import with_bom
from skilldesk_schemas.syntax.nodes import Edit
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.finding import Finding, Severity

_FOLLOW_UPS = 10  # Rounds of further fixes that one fix may need before it pays off.


def fix_text(path: Path, files: Files, config: Config, unsafe: bool = False) -> str:
    """The file's text, without a BOM, once no more fixes apply. Nothing is written."""
    fixer = _Fixer(Path(os.path.abspath(path)), files, config, unsafe)
    checked = check_file(fixer.path, files, config)
    # Every step leaves fewer findings, so this ends.
    while better := fixer.step(checked):
        checked = better
    return checked.text


def is_fixable(checked: Checked, finding: Finding) -> bool:
    """Whether `--fix` has a fix for it, if only with `--unsafe-fixes`."""
    return _has_one_fix(finding) or drops_bom(checked, finding) or bool(new_name(checked, finding))


def _has_one_fix(finding: Finding) -> bool:
    return bool(finding.fix and finding.fix.edits and not finding.fix.others)


def drops_bom(checked: Checked, finding: Finding) -> bool:
    """Whether the fix is to remove the byte order mark, which no edit of the text can do."""
    hides_shebang = finding.rule == "shebang" and finding.span == (0, 0)
    return checked.bom and (finding.rule == "encoding" or hides_shebang)


def new_name(checked: Checked, finding: Finding) -> Path | None:
    """The path to rename the file to, if that fixes the finding and the path is free."""
    if finding.rule != "file-name":
        return None
    try:  # By listing, since `exists` would find `skill.md` itself where case does not count.
        taken = "SKILL.md" in os.listdir(checked.path.parent)
    except OSError:
        return None
    return None if taken else checked.path.with_name("SKILL.md")


class _Fixer(NamedTuple):
    path: Path
    files: Files
    config: Config
    unsafe: bool

    def step(self, before: Checked) -> Checked | None:
        offered = waiting = self._offered(before.findings)
        while waiting:
            batch, waiting = _disjoint(waiting)
            if after := self._best_of(before, batch):
                return after
        return next(filter(None, (self._follow_up(before, each) for each in offered)), None)

    def _offered(self, findings: Sequence[Finding]) -> list[Finding]:
        return [f for f in findings if f.fix and _has_one_fix(f) and (f.fix.safe or self.unsafe)]

    def _best_of(self, before: Checked, batch: list[Finding]) -> Checked | None:
        """Apply the fixes that help. All are tried together, and a group that fails is halved."""
        best: Checked | None = None
        kept: list[Finding] = []
        groups = [batch]
        while groups:
            group = groups.pop()
            after = self._apply(before, kept + group)
            if self._improves(best or before, after, group):
                best, kept = after, kept + group
            elif half := len(group) // 2:
                groups += [group[half:], group[:half]]
        return best

    def _follow_up(self, before: Checked, finding: Finding) -> Checked | None:
        """Apply a fix that uncovers new findings, if their own fixes then leave fewer in all."""
        allowed = _tally(before.findings) - _tally([finding])
        after, batch = before, [finding]
        for _ in range(_FOLLOW_UPS):
            after = self._apply(after, batch)
            if self._improves(before, after, [finding]):
                return after
            excess = _tally(after.findings) - allowed
            uncovered = [each for each in after.findings if (each.rule, each.severity) in excess]
            batch, _ = _disjoint(self._offered(uncovered))
            if not batch:
                break
        return None

    def _apply(self, checked: Checked, findings: list[Finding]) -> Checked:
        parts, at = [], 0
        for (start, end), text in _edits(findings):
            parts += [checked.text[at:start], text]
            at = end
        text = with_bom("".join(parts) + checked.text[at:], checked.bom)
        return check_file(self.path, self._with(text), self.config)

    def _improves(self, before: Checked, after: Checked, fixed: list[Finding]) -> bool:
        allowed = _tally(before.findings) - _tally(fixed)
        return (
            _tally(after.findings).total() < _tally(before.findings).total()
            and _tally(after.findings) <= allowed
            and not self._disturbs_evals(before, after)
        )

    def _disturbs_evals(self, before: Checked, after: Checked) -> bool:
        """Whether the fix renames the skill and so adds a finding to its evals.json."""
        if kind_of(self.path) != "skill":
            return False
        if getattr(before.document, "name", None) == getattr(after.document, "name", None):
            return False
        from skilldesk_schemas.formats.layout import evals_for

        evals = evals_for(self.path.parent, self.files)
        if evals is None:
            return False
        old, new = (check_file(evals, self._with(s.text), self.config) for s in (before, after))
        return not _tally(new.findings) <= _tally(old.findings)

    def _with(self, text: str) -> Files:
        return Files({**self.files.buffers, self.path: text})


def _tally(findings: Sequence[Finding]) -> Counter[tuple[str, Severity]]:
    """A setting that only Harbor can run is no fault, so it holds back no fix."""
    faults = (each for each in findings if each.rule not in ("cannot-run", "run-requirement"))
    return Counter((each.rule, each.severity) for each in faults)


def _edits(findings: Sequence[Finding]) -> list[Edit]:
    edits = (edit for finding in findings if finding.fix for edit in finding.fix.edits)
    return sorted(edits, key=lambda edit: edit.span)


def _disjoint(findings: Sequence[Finding]) -> tuple[list[Finding], list[Finding]]:
    """Fixes that do not touch one another, and the rest."""
    batch: list[Finding] = []
    rest: list[Finding] = []
    reached = -1
    for edits, finding in sorted(((_edits([f]), f) for f in findings), key=lambda pair: pair[0]):
        if any(first.span.end > second.span.start for first, second in pairwise(edits)):
            continue  # Its own edits overlap, so it has no one result.
        if edits[0].span.start > reached:
            batch.append(finding)
            reached = edits[-1].span.end
        else:
            rest.append(finding)
    return batch, rest
