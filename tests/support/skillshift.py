"""SkillShift records, and submissions made from them by `skilldesk report`."""

import json

from skilldesk_schemas.formats.conditions import CONDITIONS

SITES = {"gitlab": 162, "magento": 114, "wordpress": 79}


def record(uid="a", site="fruit", condition="src", success=True, steps=3, calls=1, failures=0):
    counts = {"steps": steps, "skill_calls": calls, "skill_failures": failures}
    return {"uid": uid, "site": site, "condition": condition, "success": success, **counts}


def official(fields=lambda site, condition, index: {"success": index % 2 == 0}):
    return [
        record(f"skillshift.{site}.v{1 + ('tgt' in name)}.{i}", site, name, **fields(site, name, i))
        for site, size in SITES.items()
        for name in CONDITIONS
        for i in range(size)
    ]


def report(skilldesk, folder, records):
    lines = (each if isinstance(each, str) else json.dumps(each) for each in records)
    (folder / "per_task.jsonl").write_text("".join(f"{line}\n" for line in lines))
    flags = ("--format", "skillshift", "--name", "N", "--model", "M")
    return skilldesk("report", folder, *flags, "--out", folder / "out")


def written(folder, name="results.json"):
    return json.loads((folder / "out" / name).read_text())
