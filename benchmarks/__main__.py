"""Measures skilldesk beside its peers, and prints one Markdown table."""

import argparse
import importlib
from pathlib import Path

from benchmarks.common import Row

# Each is a module here with `measure(corpus, peers) -> Iterator[Row]`.
MODULES = (
    *("typing_speed", "lens", "check", "trials", "oracle", "client", "browser", "report"),
    *("ablation", "improvement"),
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with skills under it")
    parser.add_argument("--only", choices=MODULES, help="run one benchmark")
    peers = "the folder that holds agnix and agentskills (default: %(default)s)"
    parser.add_argument("--peers", type=Path, default=Path(".venv/peers/bin"), help=peers)
    args = parser.parse_args()
    if not any(args.corpus.rglob("SKILL.md")):
        parser.error(f"found no SKILL.md under {args.corpus}; name a folder of skills")
    for peer in ("agnix", "agentskills") if args.only not in ("oracle", "browser") else ():
        if not (args.peers / peer).exists():
            parser.error(f"{args.peers} has no {peer}; use `make bench`, or give --peers")
    print("| Work | skilldesk | Reference | Ratio | Target | Met |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in [args.only] if args.only else MODULES:
        module = importlib.import_module(f"benchmarks.{name}")
        for row in module.measure(args.corpus.absolute(), args.peers.absolute()):
            print(_line(row), flush=True)


def _line(row: Row) -> str:
    unit = f" {row.unit}"
    judged, judged_unit = (row.ours, unit) if row.ratio is None else (row.ratio, "x")
    cells = (
        row.work,
        _figure(row.ours, unit),
        _figure(row.reference, unit),
        _figure(row.ratio, "x"),
        _figure(row.target, judged_unit),
        "" if row.target is None else "yes" if judged <= row.target else "no",
    )
    return f"| {' | '.join(cells)} |"


def _figure(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}{unit}" if value >= 100 else f"{value:.3g}{unit}"


if __name__ == "__main__":
    main()
