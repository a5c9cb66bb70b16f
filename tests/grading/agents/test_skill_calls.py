from types import SimpleNamespace

import pytest

from skilldesk_grading.agents.skill_calls import skill_calls_in
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_schemas.results.trace import Call

PDF = SkillCopy("pdf", "pdf", "", "", (File("scripts/fill.py", b""),))


@pytest.mark.parametrize(
    ("command", "used"),
    [
        ("python /skills/pdf/scripts/fill.py", True),
        ("cd /skills/pdf/scripts && ./fill.py", True),
        ("S=/skills/pdf; python $S/scripts/fill.py", True),
        ("python < /skills/pdf/scripts/fill.py", True),
        ("bash -c 'cd /skills/pdf; python scripts/fill.py'", True),
        ("echo $(cat /skills/pdf/scripts/fill.py)", True),
        ("for f in /skills/pdf/scripts/*.py; do python $f; done", True),
        ("python - <<E\nexec(open('/skills/pdf/scripts/fill.py').read())\nE", True),
        ("ls /skills/pdf/scripts/fill.py", False),
        ("sudo ls /skills/pdf/scripts/fill.py", False),
        ("if [ -f /skills/pdf/scripts/fill.py ]; then pwd; fi", False),
        ("pwd  # /skills/pdf/scripts/fill.py", False),
        ("echo 'next; python /skills/pdf/scripts/fill.py'", False),
        ("cat > notes <<E\npython /skills/pdf/scripts/fill.py\nE", False),
    ],
)
def test_a_command_uses_a_skill_when_it_runs_or_reads_its_file(command, used):
    call = Call("1", "bash", {"command": command}, "", False)
    trial = SimpleNamespace(skills_may_move=False, skills=(PDF,))
    assert len(skill_calls_in([call], trial, "/skills", "/workspace")) == used
