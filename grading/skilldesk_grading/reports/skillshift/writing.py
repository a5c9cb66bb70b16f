"""The two files of a submission."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.reports.opening import is_run, open_run
from skilldesk_grading.reports.saving import save
from skilldesk_grading.reports.skillshift.collecting import is_collected
from skilldesk_grading.reports.skillshift.records import (
    CANONICAL_FORM,
    FILE_NAME,
    Records,
    commitment,
    read_records,
)
from skilldesk_grading.reports.skillshift.tables import tables_of
from skilldesk_grading.summary.kinds import run_kind
from skilldesk_grading.summary.robustness import calls_are_seen, matrix, records_of
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats import skillshift
from skilldesk_schemas.formats.skillshift import RECEIPT_FILE, RESULTS_FILE, read_submission
from skilldesk_schemas.formats.skillshift_checks import Receipt, faults_of

_OWN_NOTE = (
    "Not a leaderboard entry: these scores come from skilldesk or the author's own cases, and "
    "`websites` holds their sites, skills or suites. They cannot be compared with "
    "SkillShift-Bench's."
)


def write_submission(source: Path, out: Path, name: str, model: str) -> list[str]:
    """`source` is a file of records or one of our run folders. Gives what the user should know."""
    records, remarks = _load(source)
    results, receipt = (
        json.dumps(each, indent=2) + "\n" for each in _documents(records, remarks, name, model)
    )
    given = Receipt(RECEIPT_FILE, read_submission(receipt))
    faults = faults_of(read_submission(results), given, None)
    if error := next((fault for fault in faults if fault.is_error), None):
        raise InvalidInput(f"{source} gives results that SkillShift refuses: {error.message}")
    if (out / RESULTS_FILE).exists() and not skillshift.is_submission(out / RESULTS_FILE, Files()):
        raise InvalidInput(f"{out / RESULTS_FILE} is another tool's file; name another --out")
    save(out / RESULTS_FILE, results, replace_link=True)
    save(out / RECEIPT_FILE, receipt, replace_link=True)
    cautions = [fault.message for fault in faults if fault.check == "marginals"]
    return cautions if records.official else [_OWN_NOTE]


def _load(source: Path) -> tuple[Records, dict[str, str]]:
    folder = source if source.is_dir() else source.parent
    path = folder / FILE_NAME if source.is_dir() else source
    if path.name != FILE_NAME or not is_run(folder):
        return read_records(path, ours=path.name == FILE_NAME and is_collected(folder)), {}
    run = open_run(folder)
    if FILE_NAME not in run_kind(run).files(run):
        raise InvalidInput(f"{folder} scores no case or task; name a run made by `skilldesk run`")
    remarks = {cell.condition: cell.remark for cell in matrix(run) if cell.remark}
    records = read_records(path, ours=True).items if path.is_file() else records_of(run)
    if not records:
        raise InvalidInput(f"no trial in {folder} has a result; run it again")
    return Records(records, official=False, calls_seen=calls_are_seen(run)), remarks


def _documents(
    records: Records, remarks: Mapping[str, str], name: str, model: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    tables, now = tables_of(records, remarks), datetime.now(UTC)
    writer = f"skilldesk {version('skilldesk')}"
    if records.official:
        head = {"schema_version": skillshift.OFFICIAL_VERSION}
        harness, notes = skillshift.HARNESS_VERSION, f"Aggregated by {writer}."
    else:
        head = {"schema_version": skillshift.OWN_VERSION}
        left_out = [f"{condition}: {remark}." for condition, remark in remarks.items()]
        harness, notes = writer, " ".join([_OWN_NOTE, *left_out])
    head |= {"harness_version": harness, "notes": notes}
    aggregate = {"metrics": tables.metrics, "n": tables.n}
    submission = {
        "name": name,
        "date": f"{now:%Y-%m-%d}",
        "method": {"name": name},
        "model": {"id": model},
        "provenance": {"label": skillshift.SELF_REPORTED, "source": f"{FILE_NAME}, by {writer}"},
    }
    receipt = {
        "env_digests": {"unknown": None},
        "model": {"id": model},
        "n_per_cell": tables.n_per_cell,
        "aggregate": aggregate,
        "per_task_commitment": {
            "algorithm": "sha256",
            "canonical_form": CANONICAL_FORM,
            "value": commitment(records.items),
            "n_records": len(records.items),
        },
        "timestamp": f"{now:%Y-%m-%dT%H:%M:%SZ}",
    }
    results = {"submission": submission, **aggregate, "reasons": tables.reasons}
    return head | results, head | receipt
