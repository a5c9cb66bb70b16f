from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.choose import make_ready
from tests.grading.sandbox.helpers import dead_tag


async def test_only_the_folders_of_dead_runs_go(temp, secret):
    dead = dead_tag()
    (temp / f"skilldesk-{dead}-a/root/locked").mkdir(mode=0, parents=True)
    (temp / f"skilldesk-{dead}-a/root/link").symlink_to(secret.parent)
    (temp / f"skilldesk-{dead}-link").symlink_to(secret.parent)
    tags = [owner.tag(), f"0123456789ab-{dead.split('-')[1]}", "my-notes"]
    kept = [temp / f"skilldesk-{tag}-a" for tag in tags]
    for folder in kept:
        folder.mkdir()
    await make_ready(SandboxSpec("bubblewrap"), print)
    (temp / f"skilldesk-{dead}-link").unlink()
    assert sorted(temp.iterdir()) == sorted(kept)
    for folder in kept:
        folder.rmdir()
