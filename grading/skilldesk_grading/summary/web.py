"""What a run of one site's web tasks found out."""

from skilldesk_grading.summary.run import Summary


class WebSummary(Summary):
    genre = "Web tasks"
    wants_shell = False
    subjects = "sites"
    legend = (
        "Key: src is the site's first version, tgt its second; -perc restyles pages, -exec "
        "makes actions fail."
    )

    @property
    def setting(self) -> str:
        return "in a browser"

    @property
    def shows_matrix(self) -> bool:
        """Its four metrics are the benchmark's result, also under `src` alone."""
        return True
