"""An older version of a skill, taken from Git without touching the working tree."""

import io
import subprocess
import tempfile
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.kinds.staging import StagedSkill, Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import skill_file_in

_LINK, _EXECUTABLE = b"120000", b"100755"


class NewSkill(InvalidInput):
    """The ref has no version of the skill."""


def skill_at(ref: str, folder: Path, attach: str) -> StagedSkill:
    commit = _git(folder, ref, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    listing = _git(folder, ref, "ls-tree", "-r", "-z", commit.decode().strip())
    entries = [line.split(b"\t", 1) for line in listing.split(b"\0") if line]
    blobs = [(*head.split()[::2], name) for head, name in entries if head.split()[1] == b"blob"]
    wanted = b"".join(object_id + b"\n" for _, object_id, _ in blobs)
    contents = io.BytesIO(_git(folder, ref, "cat-file", "--batch", stdin=wanted))
    with tempfile.TemporaryDirectory(prefix="skilldesk-baseline-") as scratch:
        copy, links = Path(scratch).resolve() / folder.name, {}
        for mode, _, name in blobs:
            content = contents.read(int(contents.readline().split()[2]) + 1)[:-1]
            path = copy / name.decode(errors="replace")
            if not path.resolve().is_relative_to(copy):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if mode == _LINK:
                if not name.startswith((b"evals/", b".")):  # The agent gets neither.
                    links[path] = content.decode(errors="replace")
            else:
                path.write_bytes(content)
                path.chmod(0o755 if mode == _EXECUTABLE else 0o644)
        for path, target in links.items():  # Last, so that no file is written through one.
            if not (path.parent / target).resolve().is_relative_to(copy):
                link = path.relative_to(copy)
                raise InvalidInput(
                    f"--baseline {ref}: `{link}` links out of the skill; choose another ref",
                    ("baseline",),
                )
            path.symlink_to(target)
        skill = skill_file_in(copy, Files())
        if skill is None:
            raise NewSkill(
                f"--baseline {ref}: {folder} had no SKILL.md then; use --compare to test "
                "against no skill",
                ("baseline",),
            )
        return Stager(Files()).skill(skill, copy, attach)


def ignored_files(ref: str, folder: Path, skill: StagedSkill) -> list[str]:
    """What the skill has now and no commit can have, such as built data."""
    listing = _git(folder, ref, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
    ignored = set(listing.decode(errors="replace").split("\0"))
    return [file.path for file in skill.copy.files if file.path in ignored]


def _git(folder: Path, ref: str, *words: str, stdin: bytes = b"") -> bytes:
    try:
        done = subprocess.run(["git", *words], cwd=folder, input=stdin, capture_output=True)
    except OSError:
        raise InvalidInput("--baseline needs `git`; install it", ("baseline",)) from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise InvalidInput(
            f"--baseline {ref}: Git says `{said}`; name a commit, branch or tag of the "
            f"repository that holds {folder}",
            ("baseline",),
        )
    return done.stdout
