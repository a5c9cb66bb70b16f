"""Makes a large stored run out of the trials of a small real one."""

import json
import os
import shutil
from collections.abc import Callable
from itertools import product
from pathlib import Path


def enlarge(folder: Path, cases: int, trials: int, like: Callable[[int, int], str]) -> None:
    """Trial `number` of case `c{index}` is, in every arm, that of case `like(index, number)`."""
    plan = json.loads((folder / "run.json").read_text())
    originals, plan["trials"] = plan["trials"], []
    for index, number, original in product(range(cases), range(1, trials + 1), originals):
        if original["case_id"] == like(index, number):
            name = f"trial-{number}/eval-c{index}/{original['arm']}"
            shutil.copytree(folder / original["folder"], folder / name, copy_function=os.link)
            copy = {"case_id": f"c{index}", "number": number, "folder": name}
            plan["trials"].append(original | copy)
    (folder / "run.json").write_text(json.dumps(plan))
