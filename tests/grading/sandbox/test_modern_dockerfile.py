"""Here-documents and BuildKit's flags, on an engine that has no BuildKit."""

from dataclasses import replace

import pytest

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.sandbox.protocol import SandboxError
from tests.grading.sandbox.helpers import sh
from tests.grading.sandbox.test_task_image import docker, task_image

NEEDS = {"confined", "shell"}
FILES = [File(name, name.encode()) for name in ("d/a.txt", "d/e/b.md", "d/e/[c].txt", "top")]
LONG = "# it's \\ `long`\n" * 4200


async def test_here_documents(image):
    lines = f"""ARG A=arg
COPY --chmod=u=rx,go= <<-ONE <<'TWO' /o/
\t"$A" '${{B:-b}}' \\$A a\\nb ${{PATH%%:*}}

\t# kept
\tONE
$A \\n
TWO
RUN cat <<ONE >/o/three && cat <<-"TWO" >/o/four; echo $((1 << 2)) '<<NO' >/o/five
$A \\$A \\\\ a\\nb 100% it's \\
joined
 ONE
ONE
\t$A é
\tTWO
RUN <<EOF
#!/usr/bin/env python3
import sys
open("/o/six", "w").write("it's\\t$A" + sys.stdin.read())
EOF
RUN <<'EOF'
false
cat >/o/long <<'IN'
{LONG}IN
EOF
SHELL ["/usr/bin/python3", "-c"]
RUN <<EOF
open("/o/seven", "w").write(r'''{LONG}''')
EOF
COPY . /all
"""
    wanted = task_image(lines)
    async with docker(wanted) as box:
        made = {path: item.content for path, item in (await box.snapshot("/o")).items.items()}
        assert await sh(box, "stat -c %a /o/ONE; ls -A /all") == "500\nDockerfile\n"
        assert await box.read("/all/Dockerfile", max_bytes=10**6) == wanted.context[0].content
    assert {path: content.decode() for path, content in made.items()} == {
        "ONE": "\"arg\" 'b' $A anb /usr/local/sbin\n\n# kept\n",
        "TWO": "$A \\n\n",
        "three": "arg $A \\ a\\nb 100% it's joined\n ONE\n",
        "four": "$A é\n",
        "five": "4 <<NO\n",
        "six": "it's\t$A",
        "long": LONG,
        "seven": LONG,
    }


async def test_flags_stages_and_owners(image):
    lines = f"""AS unused
RUN false
FROM {image} AS Tools
ARG KEPT=kept GIVEN=default
RUN echo tool >/tool
FROM TOOLS AS wanted
ARG TARGETOS
ENV SHORT="${{KEPT%pt}} it's"
VOLUME /v
COPY --link --parents d/./**/*.txt none* /parents/
COPY --exclude=*.txt --exclude=e/*.md --chmod=4750 d top /some/
COPY --from=1 --chmod=600 /tool /copied
RUN --mount=type=cache,target=/c --mount=src=d,dst=/m,rw --mount=type=tmpfs,target=/t \\
    --network=none echo $KEPT $GIVEN $TARGETOS | tee /c/f /t/f /m/a.txt
RUN --mount=type=cache,target=/c --mount=src=../d/a.txt,dst=/m --mount=from=tools,dst=/i \\
    mkdir -p /v && cat /c/f /i/tool /m >/v/seen
USER nobody
WORKDIR "/srv/a new/one"
FROM {image}
RUN --mount=type=secret,id=unused false
"""
    wanted = task_image("", *FILES, base=f"{image} {lines}", target="wanted")
    wanted = replace(wanted, build_args=(("GIVEN", "given"),))
    async with docker(wanted) as box:
        assert await sh(box, "cat /v/seen; echo; echo $SHORT; whoami") == (
            "kept given linux\ntool\nd/a.txt\nke it's\nnobody\n"
        )
        assert await sh(box, "stat -c %U:%G . .. ../..") == "nobody:nogroup\n" * 2 + "root:root\n"
        box.user = "root"
        found = await sh(
            box, "find /parents /some /copied /[ctm]/f -type f -printf '%p %m\n' 2>&-; :"
        )
    assert sorted(found.splitlines()) == [
        *("/copied 600", "/parents/a.txt 644", "/parents/e/[c].txt 644"),
        *("/some/e/[c].txt 4750", "/some/top 4750"),
    ]


async def test_a_failure_names_the_authors_line(image):
    lines = "COPY <<A /a\n1\nA\n\nRUN <<EOF\r\necho said\r\n(exit 3) #\r\nEOF\r\nRUN true"
    with pytest.raises(SandboxError, match=r'line 6: .*"RUN <<EOF".*status 3.*CRLF.*words: said'):
        async with docker(task_image(lines)):
            pass
