"""Lint against the real Claude Code: a manifest has an error just when its plugin is dropped."""

import json

from tests.server.lint.test_plugins import MANIFEST, MANIFESTS, PLUGIN, SKILL, write
from tests.server.lint.test_real_clients import first_request


async def test_an_error_means_that_claude_code_drops_the_plugin(install_client, tmp_path):
    install_client("claude-code")
    for number, (keys, _) in enumerate(MANIFESTS):
        own = {
            MANIFEST: json.dumps({"name": f"forms-{number}"} | keys),
            SKILL: f"---\ndescription: Variant {number} of the plugin.\n---\nFill it.\n",
        }
        write(tmp_path / f".claude/skills/forms-{number}", PLUGIN | own)
    request = await first_request("claude-code", tmp_path)
    dropped = [keys for at, (keys, _) in enumerate(MANIFESTS) if f"Variant {at} of" not in request]
    assert dropped == [keys for keys, said in MANIFESTS if said and " error: " in said]
