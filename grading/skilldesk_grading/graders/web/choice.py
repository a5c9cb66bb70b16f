"""Which model judges a web task."""

import os
import re

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import SKILLSHIFT_JUDGE, ModelChoice
from skilldesk_grading.core.options import Options

_OWN = {"judge_model", "judge_provider", "judge_base_url", "judge_agent"}
_MODEL = "my_model"


def web_judge(options: Options) -> ModelChoice | None:
    """The one that SkillShift's variables name, unless the user has chosen one in our terms."""
    names = SKILLSHIFT_JUDGE.key, SKILLSHIFT_JUDGE.base_url, _MODEL
    values = {name: os.environ.get(name, "").strip() for name in names}
    if options.judge is None or options.given & _OWN or not any(values.values()):
        return options.judge
    if missing := tuple(name for name, value in values.items() if not value):
        raise InvalidInput(
            f"SkillShift's judge also needs {' and '.join(missing)}; set all of "
            f"{', '.join(names)}, or name a judge with --judge-model",
            (*missing, "judge_model"),
        )
    if not re.match(r"https?://[^/\s]", url := values[SKILLSHIFT_JUDGE.base_url]):
        name = SKILLSHIFT_JUDGE.base_url
        raise InvalidInput(f"{name} `{url}` must start with http:// or https://", (name,))
    return ModelChoice(values[_MODEL], "openai", None, options.max_output_tokens, url)
