"""fingerprints.json: what a run began with, kept until each of its trials has finished.

A trial stores its own fingerprint only when it ends. With these, an editor can tell whether a run
that was cut short can still go on.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.results.run import WITH_SKILL, Run
from skilldesk_schemas.results.stored import DAMAGE, load_json

FINGERPRINTS = "fingerprints.json"

Fingerprints = Mapping[tuple[str, str], Fingerprint]  # By case and condition.


def fingerprints_json(fingerprints: Fingerprints) -> list[dict[str, Any]]:
    return [
        {"case_id": case_id, "condition": condition, **fingerprint._asdict()}
        for (case_id, condition), fingerprint in fingerprints.items()
    ]


def read_fingerprints(folder: Path) -> Fingerprints:
    """Empty if the file is missing or damaged."""
    try:
        return {
            (str(each["case_id"]), str(each["condition"])): Fingerprint(
                *(str(each[name]) for name in Fingerprint._fields)
            )
            for each in load_json(folder / FINGERPRINTS)
        }
    except DAMAGE:
        return {}


def fingerprints_of(run: Run) -> Fingerprints:
    """Of the trials that ended."""
    return {
        (key.case_id, key.condition): trial.fingerprint
        for key, trial in run.results.items()
        if key.arm == WITH_SKILL and trial.fingerprint
    }
