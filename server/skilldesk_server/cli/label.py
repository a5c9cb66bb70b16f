"""`skilldesk label`: say that the judge is wrong or right, and list what has been said."""

import argparse
import asyncio
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import REFUSALS, InvalidInput
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.labels import (
    VERBS,
    can_be_labelled,
    describe_label,
    in_question,
    trial_name,
)
from skilldesk_grading.summary.rows import Row, TrialVerdict
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.results.labels import Label, labels_path
from skilldesk_schemas.results.run import WITH_SKILL, Run
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.commands import label
from skilldesk_server.commands.regrade_targets import Selection, stored_cases, suites_at
from skilldesk_server.commands.targets import short_path


class _Claim(NamedTuple):
    """A judged assertion of a stored run, with those of its verdicts that the flags leave."""

    evals_path: Path
    case: Case
    run: Run
    row: Row
    verdicts: list[TrialVerdict]

    @property
    def meant(self) -> TrialVerdict:
        return in_question(self.verdicts) or self.verdicts[0]


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a skill or evals.json for each case's newest result, or a run's folder"
    parser.add_argument("path", type=Path, metavar="SKILL", help=text)
    say = parser.add_mutually_exclusive_group().add_argument
    say("--wrong", action="store_true", help="the judge is wrong")
    say("--right", action="store_true", help="the judge is right")
    text = "remove the verdict's label, or the label with this id"
    say("--remove", nargs="?", const=True, metavar="ID", help=text)
    parser.add_argument("--note", metavar="TEXT", help="your reason, for whoever reads the label")
    add = parser.add_argument_group("which verdict, where there are several").add_argument
    add("--case", metavar="ID", help="its case")
    add("--claim", metavar="N|WORDS", help="its assertion's number, or some of its words")
    add("--trial", type=int, metavar="N", help="which attempt (default: the first that failed)")
    text = f"its side of a comparison, such as without_skill (default: {WITH_SKILL})"
    add("--arm", default=WITH_SKILL, help=text)
    add("--condition", choices=CONDITIONS, help="the `run --condition` under which it was given")


def execute(args: argparse.Namespace) -> int:
    try:
        for line in _lines(args):
            print(harmless(line))
    except REFUSALS as error:
        message = "\n".join(map(harmless, str(error).split("\n")))
        print(f"skilldesk label: {message}", file=sys.stderr)
        return error.exit_code
    return 0


def _lines(args: argparse.Namespace) -> Iterator[str]:
    if args.note is not None and not (args.wrong or args.right):
        raise InvalidInput("--note goes with --wrong or --right; add one")
    given = {} if args.case is None else {"cases": [args.case]}
    request, files = RunRequest("label", (str(args.path),), given), Files()
    sources = [each.layout.evals_path for each in suites_at(request, files)]
    labels = [(source, each) for source in sources for each in label.labels_of(source).labels]
    if isinstance(args.remove, str):
        if not (holders := [source for source, each in labels if each.id == args.remove]):
            raise InvalidInput(f"there is no label `{args.remove}`; leave out --remove for a list")
        yield from _removed(holders[0], args.remove)
        return
    claims = list(_claims(request, files, args))
    if not (args.wrong or args.right or args.remove):
        yield from _overview(claims, [each for _, each in labels], args)
    elif args.remove:
        kept = (c._replace(verdicts=[v for v in c.verdicts if v.verdict.ruling]) for c in claims)
        claim = _only([each for each in kept if each.verdicts], "labelled")
        if ruling := claim.meant.verdict.ruling:
            yield from _removed(claim.evals_path, ruling.label_id)
    else:
        claim = _only(claims, "judged")
        new = asyncio.run(label.give(*claim[:3], claim.meant, args.right, args.note))
        yield f"Labelled {describe_label(new)}."
        yield f"It is in {short_path(labels_path(claim.evals_path))}; commit that file."


def _removed(source: Path, label_id: str) -> Iterator[str]:
    yield f"Removed the label of {describe_label(label.remove(source, label_id))}."


def _claims(request: RunRequest, files: Files, args: argparse.Namespace) -> Iterator[_Claim]:
    arms: dict[str, None] = {}
    for run, case, layout in stored_cases(request, files, Selection()):
        summary = summarize(run).case(case.id)
        arms |= dict.fromkeys(summary.names)
        if args.arm not in summary.names:
            continue
        shown = [c for c in summary.conditions if args.condition in (None, c.result.condition)]
        for row in (row for row in summary.rows if _is_named(row, args.claim)):
            rows = (own for each in shown for own in each.rows[row.index : row.index + 1])
            verdicts = [
                each
                for own in rows
                for each in own.cells[args.arm]
                if can_be_labelled(each.verdict) and args.trial in (None, each.trial.key.number)
            ]
            if verdicts:
                yield _Claim(layout.evals_path, case, run, row, verdicts)
    if arms and args.arm not in arms:
        raise InvalidInput(f"--arm `{args.arm}` matches nothing; try: {', '.join(arms)}")


def _is_named(row: Row, words: str | None) -> bool:
    if words and words.isdecimal():
        return words == str(row.index + 1)
    return (words or "").casefold() in row.text.casefold()


def _only(claims: list[_Claim], adjective: str) -> _Claim:
    if not claims:
        raise InvalidInput(
            f"no {adjective} verdict matches; name the skill alone to list what there is"
        )
    if len(claims) > 1:
        lead = f"{len(claims)} {adjective} claims match; add the flags of one:"
        raise InvalidInput("\n".join([lead, *_listing(claims)]))
    return claims[0]


def _listing(claims: list[_Claim]) -> Iterator[str]:
    several = len({claim.evals_path for claim in claims}) > 1
    for claim in claims:
        words = ["--case", claim.case.id, "--claim", str(claim.row.index + 1)]
        words = [short_path(claim.evals_path), *words] if several else words
        yield f"{shlex.join(words)}  {one_line(claim.row.text, 200)}"
        for trial, verdict in claim.verdicts:
            which = f", {trial_name(claim.run, trial.key)}" if len(claim.verdicts) > 1 else ""
            yield f"  {verdict.status}{which}: {one_line(verdict.evidence, 200)}"
            if verdict.ruling:
                yield f"    {verdict.both_verdicts}"


def _overview(claims: list[_Claim], labels: list[Label], args: argparse.Namespace) -> Iterator[str]:
    yield from _listing(claims)
    if claims:
        yield "To label one, add its flags and --wrong or --right."
    else:
        yield "No stored verdict of a judge matches; run the evals, or regrade a run left ungraded."
    if labels := [each for each in labels if args.case in (None, each.case)]:
        yield from ("", f"{counted(len(labels), 'label')}:")
    for each in labels:
        says = VERBS[each.verdict] + (each.note and f" ({one_line(each.note, 200)})")
        yield f"{each.id}  case {one_line(each.case, 60)}  {one_line(each.text, 200)}"
        yield f"  The judge {each.judge.verdict} it; you say it {says}."
        yield f"  From {each.trial} of run {each.run}."
