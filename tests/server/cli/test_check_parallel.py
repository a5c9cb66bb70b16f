"""In a process of its own, since one with threads never forks."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
PRELUDE = """
import os
from skilldesk_server.cli.check.parallel import parallel_map
parent = os.getpid()
def refuse():
    raise BlockingIOError
"""
EPILOGUE = """
done = parallel_map(lambda n: (n, work()), range(101))
assert [n for n, _ in done] == list(range(101))
try:
    os.wait()
except ChildProcessError:
    print(len({pid for _, pid in done}) > 1)
"""


@pytest.mark.parametrize(
    ("setup", "is_shared"),
    [
        ("work = os.getpid", True),
        ("work = lambda: parent if os.getpid() == parent else os._exit(9)", False),
        ("work, os.fork = os.getpid, refuse", False),
    ],
    ids=["sound", "a child dies", "no process can start"],
)
def test_every_item_is_done_in_order_and_no_child_is_left(setup, is_shared):
    command = [sys.executable, "-c", PRELUDE + setup + EPILOGUE]
    assert subprocess.check_output(command, text=True) == f"{is_shared}\n"


def test_the_output_is_that_of_one_core(tmp_path):
    for number in range(70):
        (tmp_path / f"s{number}").mkdir()
        text = f"---\nname: S{number}\n---\n[a](gone{number}.md)\n"
        (tmp_path / f"s{number}/SKILL.md").write_text(text)
    main = "from skilldesk_server.cli.main import main; main()"
    one_core = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    shared, alone = (
        subprocess.check_output([sys.executable, "-c", code, "check", "--format=json", tmp_path])
        for code in (main, one_core + main)
    )
    assert shared == alone and b"gone69.md" in shared
