"""Skills with one slip each. `NAME` stands for the folder's name, and `TEXT` for a description."""

import os

N, D = "name: NAME", "description: TEXT"


def skill(*lines, opening="---\n", closing="\n---\n"):
    return opening + "\n".join(lines) + closing + "Do the work.\n"


def plus(*lines):
    return skill(N, D, *lines)


def named(name):
    return skill(f"name: {name}", D)


def described(text):
    return skill(N, f"description: {text}")


TOKEN_CHARS = 5  # The length of what replaces `NAME` or `TEXT`.


def padded(word, length, char="a"):
    return word + char * (length - TOKEN_CHARS)


def sized(size):
    return plus().ljust(size - 2 * (TOKEN_CHARS - len("NAME")), "a")


FILES = {
    "valid": plus(),
    "empty file": "",
    "empty body": f"---\n{N}\n{D}\n---",
    "BOM": "\ufeff" + plus(),
    "CRLF": plus().replace("\n", "\r\n"),
    "CR": plus().replace("\n", "\r"),
    "Latin-1": (described("TEXT café"), "latin-1"),
    "Latin-1 in the body": (plus() + "café", "latin-1"),
    "UTF-16": (plus(), "utf-16"),
    "control character": described("TEXT \x07 a"),
    "control character in quotes": described('"TEXT \x07 a"'),
    "C1 character": described("TEXT \x9d a"),
    "NUL in the body": plus() + "\0",
    # The fences.
    "no frontmatter": "Do the work.\n",
    "empty frontmatter": "---\n---\nDo the work.\n",
    "a list for frontmatter": skill("- a"),
    "prose for frontmatter": skill("Some words"),
    "blank line first": "\n" + plus(),
    "comment first": "<!-- a -->\n" + plus(),
    "indented opening": " " + plus(),
    "space after opening": skill(N, D, opening="--- \n"),
    "long opening": skill(N, D, opening="----\n"),
    "joined opening": skill(N, D, opening="---"),
    "comment on opening": skill(N, D, opening="--- # a\n"),
    "never closed": skill(N, D, closing="\n\n"),
    "closed by dots": skill(N, D, closing="\n...\n"),
    "closed by a rule in the body": skill(N, D, closing="\n\n# Title\n\nSome words.\n\n---\n"),
    "space after closing": skill(N, D, closing="\n--- \n"),
    "long closing": skill(N, D, closing="\n----\n"),
    "indented closing": skill(N, D, closing="\n  ---\n"),
    "joined closing": skill(N, D, closing="---\n"),
    "text after closing": skill(N, D, closing="\n---"),
    "dashes in a value": described('"TEXT --- a"'),
    # YAML.
    "colon": described("TEXT when: asked"),
    "colon at the end": described("TEXT when:"),
    "colon and quotes": described('TEXT when: "a" or it\'s b'),
    "colon, then wrapped": described("TEXT when: asked\n  and more"),
    "wrapped, then colon": described("TEXT and\n  more when: asked"),
    "colon below the key": described("\n  TEXT and more when: asked\n  or not"),
    "colon in another key": plus("compatibility: Needs: git"),
    "colon in metadata": plus("metadata:", "  note: Needs: git"),
    "colon in a hyphenated key": plus("argument-hint: a: b"),
    "colon with CRLF": described("TEXT when: asked").replace("\n", "\r\n"),
    "colon beside a block": skill(N, "description: >", "  TEXT a: b: c", "license: a: b"),
    "colon and a stray line": skill(N, "description: TEXT when: asked", "stray words"),
    "colon and a key twice": skill(N, "description: TEXT when: asked", "a: b", "a: c"),
    "two lists": plus("argument-hint: [a] [b]"),
    "list and words": described("[Beta] TEXT"),
    "two lists with a colon": plus("argument-hint: [a: b] [c]"),
    "unclosed brace": plus("extra: {a"),
    "unclosed brace with a colon": plus("extra: {a: b"),
    "unclosed bracket": plus("extra: [a, b"),
    "template": plus("extra: {{a}}"),
    "template for a description": described("{{TEXT}}"),
    "brackets around a colon": described("[TODO: TEXT]"),
    "colon before a bracket": plus("extra: [a:]"),
    "colon beside braces": skill(N, "description: TEXT when: asked", "metadata: {a: b}"),
    "dangling alias": plus("extra: *a"),
    "surrogates": described(r'"TEXT \ud83d\ude00"'),
    "shallow quote": plus("metadata:", '  a: "b', '  c"'),
    "tab on a blank line": skill(N, "\t", D),
    "tab after spaces": plus("metadata:", "  \ta: b"),
    "tab in a block": described("|\n  \tTEXT"),
    "backtick": described("`a` TEXT"),
    "at sign": described("@a TEXT"),
    "asterisk": described("**a** TEXT"),
    "percent": described("%a TEXT"),
    "dash": described("- TEXT"),
    "tag": plus("extra: !a b"),
    "tag on the description": described("!a TEXT"),
    "glob": plus("extra: *.py"),
    "globs": plus("extra: [*.py, *.js]"),
    "glob item": plus("extra:", "  - *.py"),
    "anchor": plus("a: &x b", "c: *x"),
    "text after a block sign": described("> TEXT"),
    "unindented block": described("|\nTEXT"),
    "uneven block": described("|\n    TEXT\n  more"),
    "unclosed quote": described('"TEXT'),
    "text after quotes": described('"a" TEXT'),
    "quotes within quotes": described('"TEXT "a" b"'),
    "apostrophe": described("'TEXT it's'"),
    "bad escape": described(r'"TEXT \d"'),
    "unindented quote": described('"TEXT\nmore"'),
    "unindented list": plus("extra: [", "a,", "b", "]"),
    "bracket at the margin": plus("extra: [", "  a,", "  b", "]"),
    "comment against a quote": described('"TEXT"# a'),
    "tab indent": plus("metadata:", "\ta: b"),
    "tab after the colon": skill(N, "description:\tTEXT"),
    "stray line": plus("stray words"),
    "misaligned key": plus("metadata:", "    a: b", "  c: d"),
    "indented key": skill(N, D, "  license: MIT"),
    "all indented": skill(f"  {N}", f"  {D}"),
    "no space after colon": skill(N, "description:TEXT"),
    "key twice": plus("license: a", "license: b"),
    "name twice": plus(N),
    "description twice": plus(D),
    "metadata twice": plus("metadata:", "  a: b", "metadata:", "  c: d"),
    "nested key twice": plus("metadata:", "  a: b", "  a: c"),
    "JSON": skill('{"name": "NAME", "description": "TEXT"}'),
    # The name.
    "no name": skill(D),
    "null name": named(""),
    "blank name": named('" "'),
    "number for a name": named("123"),
    "list for a name": named("[NAME]"),
    "capitalised name key": skill("Name: NAME", D),
    "misspelt name key": skill("nmae: NAME", D),
    "other name": named("NAME-other"),
    "capitals": named("NAME_Upper"),
    "space in name": named("NAME a"),
    "dot in name": named("NAME.a"),
    "colon in name": named("NAME:a"),
    "slash in name": named("NAME/a"),
    "brackets in name": named("NAME (a)"),
    "plus in name": named("NAME+a"),
    "leading hyphen": named("-NAME"),
    "leading underscore": named("_NAME"),
    "leading dot": named(".NAME"),
    "trailing hyphen": named("NAME-"),
    "double hyphen": named("NAME--a"),
    "accent in name": named("NAMEé"),
    "Chinese name": named("NAME技能"),
    "name of 64": named(padded("NAME", 64)),
    "name of 65": named(padded("NAME", 65)),
    "name of 300": named(padded("NAME", 300)),
    # The description.
    "no description": skill(N),
    "neither description nor body": f"---\n{N}\n---\n",
    "only a licence": skill("license: MIT"),
    "null description": described(""),
    "empty description": described('""'),
    "blank description": described('" "'),
    "comment for a description": described("#1 TEXT"),
    "number for a description": described("123"),
    "boolean for a description": described("true"),
    "date for a description": described("2026-01-01"),
    "list for a description": described("[TEXT]"),
    "block list for a description": described("\n  - TEXT"),
    "mapping for a description": described("\n  a: TEXT"),
    "capitalised description key": skill(N, "Description: TEXT"),
    "misspelt description key": skill(N, "descripton: TEXT"),
    "nested description": skill(N, "metadata:", f"  {D}"),
    "XML": described("TEXT <a>"),
    "description of 1,024": described(padded("TEXT", 1024)),
    "description of 1,025": described(padded("TEXT", 1025)),
    "description of 3,000": described(padded("TEXT", 3000)),
    "block of 1,024": described("|\n  " + padded("TEXT", 1024)),
    "block of 1,024, then a key": described("|\n  " + padded("TEXT", 1024) + "\nlicense: a"),
    "1,024 with accents": described(padded("TEXT", 1024, "é")),
    "600 with emoji": described(padded("TEXT", 600, "😀")),
    # Other keys.
    "long compatibility": plus("compatibility: " + "a" * 501),
    "list for compatibility": plus("compatibility: [a]"),
    "mapping for a licence": plus("license: {a: b}"),
    "number in metadata": plus("metadata:", "  version: 1.0"),
    "nested metadata": plus("metadata:", "  a: {b: c}"),
    "text for metadata": plus("metadata: a"),
    "list for metadata": plus("metadata: [a]"),
    "null metadata": plus("metadata:"),
    "list for a short description": plus("metadata:", "  short-description: [a]"),
    "number for a short description": plus("metadata:", "  short-description: 1"),
    "list of tools": plus("allowed-tools: [Read]"),
    "number for tools": plus("allowed-tools: 1"),
    "number among tools": plus("allowed-tools: [1]"),
    "mapping for tools": plus("allowed-tools: {a: b}"),
    "null tools": plus("allowed-tools:"),
    "list for a hint": plus("argument-hint: [a]"),
    "number for a hint": plus("argument-hint: 1"),
    "null hint": plus("argument-hint:"),
    "word for a switch": plus("user-invocable: maybe"),
    "quoted switch": plus('user-invocable: "true"'),
    "yes for a switch": plus("user-invocable: yes"),
    "null switch": plus("user-invocable:"),
    "no for the other switch": plus("disable-model-invocation: no"),
    "quoted other switch": plus('disable-model-invocation: "false"'),
    "odd context": plus("context: [1]"),
    "odd model": plus("model: [1]"),
    "odd hooks": plus("hooks: 1"),
    "own key": plus("author: me"),
    "null written for metadata": plus("metadata: null"),
    "boolean for a hint": plus("argument-hint: true"),
    "short description twice": plus("metadata:", *["  short-description: a"] * 2),
    # The size.
    **{f"{size} bytes": sized(size) for size in (1_000_000, 1_000_001, 2**20, 2**20 + 1)},
}

PATHS = (
    "NAME/skill.md",
    "NAME/Skill.md",
    "NAME/SKILL.MD",
    "NAME/SKILLS.md",
    "NAME/SKILL.md.txt",
    "NAME/NAME.md",
    "NAME.md",
    "group/NAME/SKILL.md",
    "a/b/c/d/e/NAME/SKILL.md",
    "a/b/c/d/e/f/NAME/SKILL.md",
    ".NAME/SKILL.md",
    ".group/NAME/SKILL.md",
    "synced/SKILL.md",
    "anthropic-skills/SKILL.md",
    "NAME+é/SKILL.md",
)
NAMELESS_PATHS = ("NAME+é/SKILL.md", padded("NAME", 65) + "/SKILL.md")


def write_all(skills):
    """Write every variant under `skills`. Gives each one's file, name and description by label."""
    written = {}

    def put(label, content, path="NAME/SKILL.md"):
        name, text = (f"q{len(written):03}{end}" for end in "nd")
        content, encoding = content if isinstance(content, tuple) else (content, "utf-8")
        file = skills / path.replace("NAME", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.replace("NAME", name).replace("TEXT", text).encode(encoding))
        written[label] = file, name, text
        return file

    def link(path, to):
        path.rename(to)
        path.symlink_to(os.path.relpath(to, path.parent))

    for label, content in FILES.items():
        put(label, content)
    for path in PATHS:
        put(path, plus(), path)
    for path in NAMELESS_PATHS:
        put(f"no name in {path}", skill(D), path)
    outer = put("outer skill", plus()).parent.name
    put("inner skill", plus(), f"{outer}/NAME/SKILL.md")
    link(put("linked file", plus()), skills.parent / "linked.md")
    folder = put("linked folder", plus()).parent
    link(folder, skills.parent / folder.name)
    original = put("original", plus()).parent.name
    put("copy", named(original))
    return written
