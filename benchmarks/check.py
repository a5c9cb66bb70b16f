"""`skilldesk check` as a whole process, beside its peers and beside itself on ten times the input.

Each figure is a median over commands that take turns after one warm-up run. The peers are compared
by wall time, and the one skill is the median by size of those that have an evals.json. Growth is
measured on generated skills: peak memory, and CPU time less that of checking one tiny skill.
`REPOSITORIES` names a folder of whole repositories, since a corpus may lack a skill's other files.
"""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.common import SKILLDESK, Cost, Row, cost_of

_SECTION = """
## Step {0}

Read [the guide](references/guide.md) and [this step](#step-{0}), then run `scripts/fill.py`.

- Keep the **order** of the fields.
- Ask when a value is missing.

```sh
python scripts/fill.py --page {0}
```
"""


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    with TemporaryDirectory() as temporary:
        home = Path(temporary)
        skill = _median_skill(corpus)
        ours, peer = _costs([_check(skill), [peers / "agentskills", "validate", skill]], 11, home)
        yield _row("`check` on one skill, against `agentskills validate`", ours.ms, peer.ms, 1)
        ours, peer = _costs([_check(corpus), [peers / "agnix", corpus]], 5, home)
        yield _row("`check` on the corpus, against agnix", ours.ms, peer.ms, 3)
        if repositories := os.getenv("REPOSITORIES"):
            yield _repositories(Path(repositories).absolute(), peers, home)
        tiny = _skills(home / "tiny", 1, 1)
        yield from _growth("file size", tiny, (1, 1000), (1, 10_000), home)
        yield from _growth("skills", tiny, (200, 1), (2000, 1), home)


def _repositories(folder: Path, peers: Path, home: Path) -> Row:
    """One process for each, as in its own CI. The times are summed."""
    roots = sorted(each for each in folder.iterdir() if any(each.rglob("SKILL.md")))
    pairs = [_costs([_check(root), [peers / "agnix", root]], 3, home) for root in roots]
    ours, peer = (sum(pair[side].ms for pair in pairs) for side in (0, 1))
    return _row(f"`check` on {len(roots)} whole repositories, against agnix", ours, peer, 3)


def _growth(
    what: str, tiny: Path, small: tuple[int, int], large: tuple[int, int], home: Path
) -> Iterator[Row]:
    folders = [tiny, _skills(home / what / "small", *small), _skills(home / what / "large", *large)]
    base, once, tenfold = _costs([_check(folder) for folder in folders], 9, home)
    work = f"`check` on ten times the {what}"
    yield _row(f"{work}: CPU time", tenfold.cpu_ms - base.cpu_ms, once.cpu_ms - base.cpu_ms, 12)
    # Whole, since what the small input adds is within the allocator's noise.
    yield _row(f"{work}: memory, start-up included", tenfold.mb, once.mb, 12, "MB")


def _row(work: str, ours: float, reference: float, target: float, unit: str = "ms") -> Row:
    # Noise can leave nothing of a difference, and that must not read as a target met.
    ratio = ours / reference if min(ours, reference) > 0 else math.inf
    return Row(work, ours, reference, unit, ratio, target)


def _check(path: Path) -> list[Path | str]:
    return [SKILLDESK, "check", path]


def _median_skill(corpus: Path) -> Path:
    skills = sorted(corpus.rglob("SKILL.md"), key=lambda path: (path.stat().st_size, path))
    tested = [path for path in skills if (path.parent / "evals/evals.json").exists()] or skills
    return tested[len(tested) // 2].parent


def _skills(root: Path, count: int, sections: int) -> Path:
    body = "".join(map(_SECTION.format, range(sections)))
    for number in range(count):
        folder = root / f"form-{number}"
        for name in ("references/guide.md", "scripts/fill.py"):
            (folder / name).parent.mkdir(parents=True)
            (folder / name).touch()
        description = f"Fills in form {number}. Use when the user supplies one."
        head = f"---\nname: {folder.name}\ndescription: {description}\n---\n"
        (folder / "SKILL.md").write_text(head + body)
    return root


def _costs(commands: Sequence[Sequence[Path | str]], rounds: int, home: Path) -> list[Cost]:
    # Exit 1 means findings.
    runs = [[cost_of(c, home, worst_exit=1) for c in commands] for _ in range(rounds + 1)][1:]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*runs, strict=True)]
