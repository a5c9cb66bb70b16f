import subprocess
import sys

import pytest

# The loop has no timer, so nothing but the signal can wake it.
_ELSEWHERE = """
import asyncio, signal, threading, time
from skilldesk_grading.core.threads import cancel_on_signals

def receive():
    time.sleep(0.2)  # Lets the loop fall asleep. If it has not, the test passes too.
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)

async def main():
    cancel_on_signals(cancel := asyncio.Event())
    threading.Thread(target=receive).start()
    await cancel.wait()
    print("cancelled")

asyncio.run(main())
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a signal goes to no thread there")
def test_ctrl_c_cancels_whichever_thread_receives_it():
    output = subprocess.check_output([sys.executable, "-c", _ELSEWHERE], text=True, timeout=60)
    assert output == "cancelled\n"
