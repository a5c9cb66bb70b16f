"""SkillShift's six conditions: two contexts, each as it is, restyled, or with tool faults."""

CONDITIONS = ("src", "src-perc", "src-exec", "tgt", "tgt-perc", "tgt-exec")


def context_of(condition: str) -> str:
    """`src` or `tgt`."""
    return condition.partition("-")[0]


def version_of(condition: str) -> str:
    """Of a web task's site."""
    return "v1" if context_of(condition) == "src" else "v2"
