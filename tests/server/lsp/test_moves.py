"""A moved file or a renamed skill leaves nothing behind. `«old→new»` marks each change."""

import json
import re

import pytest
from lsprotocol import types

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.changes.renaming import move, rename
from tests.support.lint import check
from tests.support.lsp import start_editor

HEAD = "---\nname: greet\ndescription: Greets. Use when asked.\n---\n"
SKILL, PAGE, EVALS = (
    "skills/greet/SKILL.md",
    "skills/greet/refs/a.md",
    "skills/greet/evals/evals.json",
)
OTHER = "skills/other/SKILL.md"
TREE = {
    ".git/HEAD": "",
    ".claude-plugin/plugin.json": "{}",
    SKILL: HEAD,
    OTHER: HEAD.replace("greet", "other"),
    **dict.fromkeys(["docs/x.md", "bin/x.sh", "skills/other/refs/a.md"], ""),
    **{
        f"skills/greet/{name}": ""
        for name in (
            *("refs/a.md", "refs/b.md", "refs/my é.md", "FORMS.md", "README.md", "scripts/x.py"),
            *("assets/i.png", "evals/files/a.csv", "evals/shop/in/b.csv", "evals/check.py"),
        )
    },
}


def side(marked, which):
    return re.sub("«(.*?)→(.*?)»", rf"\{which}", marked)


def write(root, marked, newline="\n"):
    for name, text in (TREE | marked).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(side(text, 1).replace("\n", newline).encode())


def expect(root, marked, edits, newline="\n"):
    for name, wanted in (TREE | marked).items():
        text, found = edits.get(root / name) or ((root / name).read_bytes().decode(), [])
        for (start, end), new in reversed(found):
            text = text[:start] + new + text[end:]
        assert text == side(wanted, 2).replace("\n", newline), name


def suite(*cases, **keys):
    return json.dumps({**keys, "evals": list(cases)}, ensure_ascii=False)


MOVES = {
    "links and written paths": (
        {"refs/a.md": "guides/c.md"},
        {
            SKILL: HEAD
            + '[x](«refs/a.md→guides/c.md»#top "T") ![x](./«refs/a.md→guides/c.md»?raw)\n'
            "[`«refs/a.md→guides/c.md»`](«refs/a.md→guides/c.md»)\n"
            "[«a→c».md](«refs/a→guides/c».md)\n"
            "Read «refs/a.md→guides/c.md». Or `${CLAUDE_SKILL_DIR}/«refs/a→guides/c».md`, "
            "${CLAUDE_PLUGIN_ROOT}/skills/greet/«refs/a→guides/c».md, @«refs/a→guides/c».md\n"
            "<skill-dir>/«refs/a→guides/c».md ~/.claude/skills/greet/«refs/a→guides/c».md\n"
            "Not https://example.com/skills/greet/refs/a.md, my/refs/a.md or refs/a.md.bak\n\n"
            "[r]: «refs/a→guides/c».md\n",
            "skills/greet/refs/b.md": "[«a→c».md](«a→../guides/c».md), «refs/a→guides/c».md",
            PAGE: "[b.md](«b→../refs/b».md#x) [s](../SKILL.md) [t](#t) [u](gone.md) scripts/x.py",
            OTHER: TREE[OTHER] + "[x](../greet/«refs/a→guides/c».md) [own](refs/a.md)",
            "README.md": "[x](/skills/greet/«refs/a→guides/c».md)",
            "skills/greet/evals/files/input.md": "[x](../../refs/a.md)",
        },
    ),
    "encoding": (
        {"refs/my é.md": "refs/ü (1).md", "scripts/x.py": "scripts/my x.py"},
        {
            SKILL: HEAD + "[a](refs/«my%20é→ü%20%281%29».md) [a](<refs/«my é→ü (1)».md>)\n"
            "[a](refs/«my%20%C3%A9→%C3%BC%20%281%29».md) `refs/«my é→ü (1)».md`\n"
            '`scripts/«x→my x».py` `python «scripts/x.py→"scripts/my x.py"» -v`\n'
        },
    ),
    "a folder, and bare names": (
        {"assets": "media", "FORMS.md": "refs/forms.md", "README.md": "ABOUT.md"},
        {
            SKILL: HEAD
            + '<img src="«assets→media»/i.png"> `«assets→media»/*.png` and other assets. '
            "See «FORMS→refs/forms».md, and write a README.md.",
            "skills/greet/agents/openai.yaml": "interface:\n  icon_small: ./«assets→media»/i.png",
        },
    ),
    "a plugin's file": (
        {"../../bin/x.sh": "../../bin/y.sh", "../../docs/x.md": "../../docs/y.md"},
        {
            SKILL: HEAD + '`"${CLAUDE_PLUGIN_ROOT}"/bin/«x→y».sh` [d](../../docs/«x→y».md)',
            "hooks/hooks.json": '{"command": "${CLAUDE_PLUGIN_ROOT}/bin/«x→y».sh"}',
            "README.md": "No skill's business: [d](docs/x.md)",
        },
    ),
    "into another skill": (
        {"refs/a.md": "../other/a.md"},
        {PAGE: "${CLAUDE_SKILL_DIR}/«→../greet/»scripts/x.py [s](../«→greet/»SKILL.md)"},
    ),
    "inputs and checkers": (
        {"evals/files/a.csv": "evals/in/c.csv", "evals/check.py": "evals/verify.py"},
        {
            EVALS: suite(
                {
                    "id": "a.csv",
                    "prompt": "Read\nevals/«files/a→in/c».csv. Sum «a→c».csv.",
                    "files": ["evals/«files/a→in/c».csv"],
                    "assertions": [
                        {
                            "type": "command",
                            "run": "python3 ./evals/«check→verify».py",
                            "files": ["evals/«check→verify».py"],
                        }
                    ],
                },
                {"prompt": "Write a.csv", "files": [{"path": "a.csv", "content": "a.csv"}]},
                {
                    "prompt": "Read data.csv",
                    "setup": {
                        "kind": "seeded",
                        "sources": [{"from": "«files/a→in/c».csv", "to": "data.csv"}],
                    },
                },
            ),
            "skills/greet/evals/replay/with_skill.json": json.dumps(
                {"a.csv": {"calls": [{"input": {"path": "evals/«files/a→in/c».csv"}}]}},
                ensure_ascii=False,
            ),
        },
    ),
    "within a shared fixture": (
        {"evals/shop/in": "evals/shop/out", "scripts/x.py": "scripts/y.py"},
        {
            EVALS: suite(
                {"prompt": "Look in «in→out»/b.csv", "assertions": ["Runs scripts/«x→y».py"]},
                setup={"kind": "fixture", "fixture": {"source": "evals/shop"}},
            )
        },
    ),
}


@pytest.mark.parametrize(("places", "marked"), MOVES.values(), ids=MOVES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_move(tmp_path, places, marked, newline):
    write(tmp_path, marked, newline)
    home = tmp_path / "skills/greet"
    places = {(home / old).resolve(): (home / new).resolve() for old, new in places.items()}
    expect(tmp_path, marked, move(places, Files(), Config(), [tmp_path]), newline)


def reads(value):
    return {"kind": "behavior", "method": "skill-read-required", "value": value}


NAME = "«greet→say-hi»"
NAMED = {
    SKILL: HEAD.replace("greet", NAME) + f"Type `/{NAME}`. We greet with GET /greet and $greet.",
    OTHER: TREE[OTHER] + f"The `{NAME}` skill: [{NAME}](../{NAME}/SKILL.md)",
    EVALS: suite(
        {"prompt": f"/{NAME} Ada", "turns": [f"Use ${NAME}."], "assertions": [reads(NAME)]},
        {"id": "greet", "prompt": "greet me at /greet", "assertions": [reads("other")]},
        skill_name=NAME,
    ),
    "skills/other/evals/evals.json": suite({"assertions": [reads(NAME)]}, skill_name="other"),
    "skills/greet/evals/triggers.json": f'[{{"query": "/kit:{NAME}", "should_trigger": true}}]',
    "skills/greet/evals/replay/with_skill.json": (
        f'{{"1": {{"calls": [{{"input": {{"command": "python3 /skills/{NAME}/scripts/x.py"}}}}]}}}}'
    ),
    "skills/greet/agents/openai.yaml": f"interface:\n  default_prompt: Ask ${NAME} for one.\n",
    ".claude-plugin/plugin.json": f'{{"name": "greet", "skills": ["./skills/{NAME}"]}}',
    "elsewhere/greet/SKILL.md": HEAD + "Type `/greet`.",
    "elsewhere/greet/evals/evals.json": suite({"assertions": [reads("greet")]}, skill_name="greet"),
}


def test_a_new_name_reaches_every_mention_from_the_name_or_from_the_folder(tmp_path):
    write(tmp_path, NAMED)
    origin, folder = check_file(tmp_path / SKILL, Files()), tmp_path / "skills/greet"
    expect(tmp_path, NAMED, rename(origin, "say-hi", Files(), Config(), [tmp_path], True).edits)
    expect(tmp_path, NAMED, move({folder: folder.with_name("say-hi")}, Files(), Config(), []))


def test_at_a_repositorys_root_what_names_the_folder_stays(tmp_path):
    marked = {
        "skills/greet/.git": "",
        SKILL: HEAD.replace("greet", NAME),
        EVALS: suite({"prompt": f"/{NAME}", "assertions": [reads("greet")]}, skill_name=NAME),
    }
    write(tmp_path, marked)
    origin = check_file(tmp_path / SKILL, Files())
    expect(tmp_path, marked, rename(origin, "say-hi", Files(), Config(), [], True).edits)


def test_a_value_that_names_no_skill_is_marked():
    check(
        """
        #- other/SKILL.md
        ---
        name: other
        description: Waves to people. Use when asked to wave at someone.
        ---
        Wave.
        #- greet/SKILL.md
        ---
        name: greet
        description: Writes a greeting. Use when asked to greet someone.
        ---
        Greet.
        #- greet/evals/evals.json
        [{"id": 1, "prompt": "Greet Ada", "assertions": ["Says hello",
          {"kind": "behavior", "method": "skill-read-required", "value": "other"},
          {"kind": "behavior", "method": "skill-read-required", "value": "hi"}]}]
        #                                                                ^^^^ unknown-skill warning
        """,
        fixed_contains='"value": "greet"}]',
    )


async def test_the_editor_gets_edits_for_unsaved_text_and_none_twice(skill):
    async def will_rename(*pairs):
        files = [types.FileRename(old.as_uri(), new.as_uri()) for old, new in pairs]
        return await editor.client.workspace_will_rename_files_async(types.RenameFilesParams(files))

    (skill / "a.md").write_text("😀 [n](evals/name.txt)")
    async with start_editor(root=skill.parent) as editor:
        page = editor.open(skill / "SKILL.md", HEAD + "😀 [a](a.md)")
        name = skill / "evals/name.txt"
        editor.apply(
            await will_rename((skill / "a.md", skill / "b/a.md"), (name, name.with_stem("who")))
        )
        assert page.text == HEAD + "😀 [a](b/a.md)"
        assert (skill / "a.md").read_text().endswith("😀 [n](../evals/who.txt)")
        assert '["evals/who.txt"]' in (skill / "evals/evals.json").read_text()

        await page.rename("greet", "hail")
        assert await will_rename((skill, skill.with_name("hail"))) is None


def test_a_suite_that_is_found_by_its_folders_name_moves_too(tmp_path):
    marked = {
        SKILL: HEAD.replace("greet", NAME),
        "evals/greet/evals.json": suite({"files": [f"evals/{NAME}/a.txt"]}),
        "evals/greet/a.txt": "",
    }
    write(tmp_path, marked)
    renaming = rename(check_file(tmp_path / SKILL, Files()), "say-hi", Files(), Config(), [], True)
    expect(tmp_path, marked, renaming.edits)
    assert renaming.places[tmp_path / "evals/greet"] == tmp_path / "evals/say-hi"
