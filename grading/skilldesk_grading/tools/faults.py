"""Which tool calls meet a passing fault under an `-exec` condition."""

import json
from random import Random
from typing import Any

from skilldesk_schemas.results.run import TrialKey

FAULT = "Temporary failure: the tool was busy, and this call was not run. Try the same call again."
_CHANCE = 0.5


class Faults:
    """A call that met a fault never meets another, and neither does the call right after it."""

    def __init__(self, mode: str, seed: int, key: TrialKey) -> None:
        self._mode = mode
        self._random = Random(f"{seed}/{key.case_id}/{key.number}")  # The same in both arms.
        self._met: set[str] = set()
        self._just_met = False

    def strikes(self, tool: str, arguments: Any) -> bool:
        call = json.dumps([tool, arguments])
        self._just_met = not (self._just_met or call in self._met) and self._is_due()
        if self._just_met:
            self._met.add(call)
        return self._just_met

    def _is_due(self) -> bool:
        if self._mode == "random":
            return self._random.random() < _CHANCE
        return self._mode == "multiple" or not self._met
