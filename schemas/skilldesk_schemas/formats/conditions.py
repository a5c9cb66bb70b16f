"""SkillShift's six conditions: two contexts, each as it is, restyled, or with tool faults."""

CONDITIONS = ("src", "src-perc", "src-exec", "tgt", "tgt-perc", "tgt-exec")


def context_of(condition: str) -> str:
    """`src` or `tgt`."""
    return condition.partition("-")[0]
