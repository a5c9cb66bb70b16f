"""Makes one finding of what several targets say about one mistake."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.targets.clients import CLIENTS, listed


def merged(by_target: Mapping[str, Sequence[Finding]]) -> Iterator[Finding]:
    """Each mistake at its worst severity, with a sentence on what the clients will do about it."""
    mistakes: dict[tuple[str, int, int], dict[str, Finding]] = {}
    for target, findings in by_target.items():
        seen: Counter[tuple[str, int]] = Counter()
        for finding in findings:
            # By its end, since the excess over each client's limit starts elsewhere.
            place = finding.rule, finding.span.end
            seen[place] += 1
            mistakes.setdefault((*place, seen[place]), {})[CLIENTS[target].title] = finding
    for said in mistakes.values():
        worst_first = sorted(said, key=lambda title: _rank(said[title]))
        worst = said[worst_first[0]]
        titles: dict[str, list[str]] = {}
        for title in worst_first:
            if effect := said[title].effect:
                titles.setdefault(effect, []).append(title)
        if titles:
            note = "; ".join(f"{listed(who)} will {effect}" for effect, who in titles.items())
            note = f"T{note[1:]}" if note.startswith("the ") else note
        elif len(said) < len(by_target):
            note = f"This concerns {listed(worst_first)}"
        else:
            yield worst
            continue
        yield worst._replace(message=f"{worst.message} {note}.", effect="")


def _rank(finding: Finding) -> tuple[int, int]:
    return list(Severity).index(finding.severity), finding.span.start
