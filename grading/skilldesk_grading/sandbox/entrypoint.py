"""Runs a task's `ENTRYPOINT`, and waits until what it starts is ready.

Process 1 enforces the limits, so the entrypoint is a background job beside it.
"""

from collections.abc import Mapping
from shlex import join, quote

from skilldesk_grading.core.text import last_words
from skilldesk_grading.sandbox.protocol import Completed, Sandbox, SandboxError
from skilldesk_grading.sandbox.task_folders import acting_as

_LOG, _STATUS = "/tmp/.skilldesk-entrypoint.log", "/tmp/.skilldesk-entrypoint.status"
_WAIT_S = 60  # For it to reach its command.
_WAIT_AFTER_S = 10  # For what it left starting in the background.
_TIMEOUT_S = 3 * _WAIT_S
_EXITED = 70

# An agent's `pkill` cannot end Harbor's process 1, so that is no failure of the task's.
_CHECK = f"""
if [[ -s {_STATUS} ]] && status=$(<{_STATUS}) && [[ $spared != *" $status "* ]]; then
    echo "$status"; tail -c 2000 {_LOG}; exit {_EXITED}
fi
"""
# Nothing says when a service is up, so this waits until the new processes are idle for some rounds
# of 0.1 s: longest while one of them still holds the command as its arguments.
_WATCH = f"""
idle=0 before= deadline=$((SECONDS + {_WAIT_S})) reached=
while ((SECONDS < deadline)); do
    now= busy= needed=20
    for process in /proc/[0-9]*; do
        [[ $known == *" $process "* ]] && continue
        read -r stat <"$process/stat" || continue
        fields=(${{stat##*) }}) words=
        [[ ${{fields[0]}} == Z || ${{fields[2]}} == "$group" ]] && continue
        while IFS= read -rd '' word; do words+="$word "; done <"$process/cmdline"
        case $words in
            'sleep infinity ' | 'tail -f /dev/null ')
                [[ $reached ]] || reached=1 deadline=$((SECONDS + {_WAIT_AFTER_S}))
                continue ;;
            'sh -c sleep infinity ') continue ;;
            *' sh -c sleep infinity ') needed=100 ;;
            'sleep '*) busy=1 ;;
        esac
        [[ ${{fields[0]}} == [RD] ]] && busy=1
        now+="$process:${{fields[11]}}:${{fields[12]}} "
    done 2>/dev/null
    {_CHECK}
    if [[ $busy || $now != "$before" ]]; then idle=0; else idle=$((idle + 1)); fi
    if [[ $reached ]]; then [[ $now ]] && needed=5 || needed=2; fi
    ((idle >= needed)) && break
    before=$now
    sleep 0.1
done
exit 0
"""


async def start_entrypoint(sandbox: Sandbox, env: Mapping[str, str]) -> None:
    """As the image's user. Raises if it ends, since Harbor's container would end with it."""
    if (entrypoint := sandbox.entrypoint) is None:
        return
    program = quote(entrypoint.argv[0])
    # A skipped `RUN chmod +x` is the usual reason for a script that cannot start.
    mend = f'chmod +x "$(type -P {program} || echo {program})"' if entrypoint.unbuilt else ":"
    script = f"""
        set +eu; spared= known=$(printf ' %s ' /proc/[0-9]*)
        read -r stat </proc/$$/stat; fields=(${{stat##*) }}); group=${{fields[2]}}
        cd {quote(entrypoint.workdir)} 2>/dev/null || cd /
        : >{_LOG} || exit
        {mend} 2>/dev/null
        set -m  # In a group of its own, and with no signal ignored.
        {{ (exec -- {join(entrypoint.argv)}); echo $? >{_STATUS}; }} </dev/null >>{_LOG} 2>&1 &
        set +m; known+=" /proc/$! "
        {_WATCH}
    """
    with acting_as(sandbox, None):
        _raise_if_ended(await sandbox.run(script, timeout_s=_TIMEOUT_S, env=env), sandbox)


async def check_entrypoint(sandbox: Sandbox) -> None:
    """Raises if it has ended by itself since it was started."""
    if sandbox.entrypoint:
        with acting_as(sandbox, None):
            done = await sandbox.run(f"spared=' 137 143 '{_CHECK}", timeout_s=_TIMEOUT_S)
        if done.exit_code == _EXITED:
            _raise_if_ended(done, sandbox)


def _raise_if_ended(done: Completed, sandbox: Sandbox) -> None:
    if done.exit_code == 0:
        return
    assert sandbox.entrypoint
    ending, output = done.ending, done.stdout
    if done.exit_code == _EXITED:
        status, _, output = output.partition("\n")
        ending = f"exited with {status}"
    message = f"the task's entrypoint {ending}{last_words(output)}; "
    if sandbox.entrypoint.unbuilt and ending != "exited with 0":
        message += "bubblewrap skips the image and its `RUN` lines, so set --sandbox to docker"
        raise SandboxError(message, ("sandbox",))
    raise SandboxError(f'{message}it must keep running, as it does if it ends with `exec "$@"`')
