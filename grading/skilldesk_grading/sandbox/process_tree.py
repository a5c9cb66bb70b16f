"""Ends one command with its descendants, and spares the services that run beside it."""

import secrets

STOP_TIMEOUT_S = 30
# Each process is stopped as it is found, so none can fork or be orphaned before all are killed.
_STOP = r"""
exec 2>/dev/null
declare -A doomed; grew=1; tries=0
while [[ $grew ]] || {{ ((! ${{#doomed[@]}} && tries++ < 10)) && sleep 0.05; }}; do
    grew=
    for file in /proc/[0-9]*/stat; do
        line=; IFS= read -rd '' line <"$file"; pid=${{line%% *}}
        [[ $pid && ! ${{doomed[$pid]}} ]] || continue
        parent=${{line##*) ? }}; parent=${{parent%% *}}
        if [[ $line == "$pid ({name}) "* || ${{doomed[$parent]}} ]]; then
            kill -STOP "$pid"; doomed[$pid]=1 grew=1
        fi
    done
done
((${{#doomed[@]}})) || exit 1
kill -KILL "${{!doomed[@]}}"
exit 0
"""


def stoppable(script: str) -> tuple[str, str]:
    """The script under a parent with a name of its own, and a script that ends their tree.

    That one must see the tree in /proc and may signal it. It fails if it finds none.
    """
    name = f"job-{secrets.token_hex(5)}"  # The kernel keeps 15 characters.
    named = f"""
        trap : HUP INT QUIT TERM USR1 USR2
        exec 3>&2 2>/dev/null
        printf {name} >/proc/self/comm
        (exec 2>&3 3>&-
        {script}
        )
        exit
    """
    return named, _STOP.format(name=name)
