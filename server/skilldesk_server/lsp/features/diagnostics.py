"""Publishes what every source has to say about an open file, and lint's findings for the rest."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from lsprotocol import types

from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.habits import habit_of, repeated_note
from skilldesk_server.lsp.documents import TextSnapshot, path_of
from skilldesk_server.lsp.server import Server

SEVERITIES = {
    Severity.ERROR: types.DiagnosticSeverity.Error,
    Severity.WARNING: types.DiagnosticSeverity.Warning,
    Severity.INFO: types.DiagnosticSeverity.Information,
    Severity.HINT: types.DiagnosticSeverity.Hint,
}


def register(server: Server) -> None:
    server.diagnostics.append(partial(_findings, server))
    server.documents.checked.connect(lambda snapshot: publish(server, snapshot.uri))

    def start(_: object) -> None:
        workspace = server.workspace
        if workspace.root_uri and not workspace.folders:  # A client that knows of only one root.
            workspace.add_folder(types.WorkspaceFolder(workspace.root_uri, "root"))
        server.problems.set_roots(server.roots())

    server.listen(types.INITIALIZED, start)
    server.listen(
        types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
        lambda _: server.problems.set_roots(server.roots()),
    )
    panel = _Panel(server)
    server.problems.checked.connect(panel.show)
    server.documents.checked.connect(panel.hand_over)
    server.documents.closed.connect(panel.take_back)


def publish(server: Server, uri: str) -> None:
    """Does nothing while a newer text is being checked: that check will publish."""
    if snapshot := server.documents.current(uri):
        found = [item for source in server.diagnostics for item in source(snapshot)]
        params = types.PublishDiagnosticsParams(uri, found, snapshot.version)
        server.text_document_publish_diagnostics(params)


def diagnostic(finding: Finding, where: types.Range) -> types.Diagnostic:
    return types.Diagnostic(
        range=where,
        message=finding.message,
        severity=SEVERITIES[finding.severity],
        code=finding.rule,
        source="skilldesk",
    )


def _findings(server: Server, snapshot: TextSnapshot) -> Iterator[types.Diagnostic]:
    for finding in snapshot.checked.findings:
        yield diagnostic(finding, server.range(snapshot, finding.span))


class _Panel:
    """Shows the findings of the workspace's files while they are not open."""

    def __init__(self, server: Server) -> None:
        self._server = server
        # The URI that each file's findings went out under, and their hash if it is known.
        self._shown: dict[Path, tuple[str, int | None]] = {}
        self._habits: dict[Finding, dict[Path, None]] = {}  # Only the first file shows each.
        self._placed: dict[Path, list[tuple[Finding, types.Range]]] = {}

    def show(self, path: Path, checked: Checked | None) -> None:
        uri, before = self._shown.pop(path, (None, None))
        self._count(path, checked.findings if checked else ())
        if checked and checked.findings:
            uri, now = self._shown[path] = (
                uri or path.as_uri(),
                hash((checked.text, checked.findings)),
            )
            if now != before:
                lines, place = LineIndex(checked.text), self._server.range_in
                self._placed[path] = [(f, place(lines, f.span)) for f in checked.findings]
                self._refresh(path)
        else:
            self._placed.pop(path, None)
            if uri:
                self._publish(uri, [])

    def _count(self, path: Path, findings: Sequence[Finding]) -> None:
        """Note the file's habits, and show again the files that now speak for more or fewer."""
        now = set(filter(None, map(habit_of, findings)))
        before = {habit for habit, paths in self._habits.items() if path in paths}
        speakers: set[Path] = set()
        for habit in now ^ before:
            paths = self._habits.setdefault(habit, {})
            if habit in now:
                paths[path] = None
            else:
                del paths[path]
            speakers.update(islice(paths, 1))
            if not paths:
                del self._habits[habit]
        for speaker in (speakers - {path}) & self._placed.keys():
            self._refresh(speaker)

    def _refresh(self, path: Path) -> None:
        found = []
        for finding, where in self._placed[path]:
            habit = habit_of(finding)
            first, *others = self._habits[habit] if habit else [path]
            if first == path:
                note = repeated_note(finding, len(others)) if others else ""
                found.append(diagnostic(finding._replace(message=finding.message + note), where))
        self._publish(self._shown[path][0], found)

    def hand_over(self, snapshot: TextSnapshot) -> None:
        if snapshot.path:  # An open file shows all its own findings.
            self._placed.pop(snapshot.path, None)
            self._count(snapshot.path, snapshot.checked.findings)
        shown = self._shown.pop(snapshot.path, None) if snapshot.path else None
        # Two spellings of one URI are two files to some editors, and one to others.
        if shown and shown[0] != snapshot.uri:
            self._publish(shown[0], [])
            publish(self._server, snapshot.uri)

    def take_back(self, uri: str) -> None:
        path = path_of(uri)
        is_closed = path not in self._server.documents.files().buffers
        if path and is_closed and self._server.problems.closed(path):
            self._shown[path] = uri, None
            return
        if path:
            self.show(path, None)
        self._publish(uri, [])

    def _publish(self, uri: str, found: list[types.Diagnostic]) -> None:
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found))
