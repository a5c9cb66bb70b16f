"""Settings from `initializationOptions`, overlaid by the `skilldesk` section, pushed or pulled."""

from lsprotocol import types

from skilldesk_server.lsp.events import Coalesced
from skilldesk_server.lsp.server import Server
from skilldesk_server.lsp.settings import SECTION, read_settings


def register(server: Server) -> None:
    configuration = _Configuration(server)
    server.listen(types.INITIALIZE, configuration.initialize)
    server.listen(types.INITIALIZED, configuration.initialized)
    server.listen(types.WORKSPACE_DID_CHANGE_CONFIGURATION, configuration.changed)
    # A run must not go to the model that the user has just switched away from.
    server.before_run.append(configuration.pulling.settled)


class _Configuration:
    def __init__(self, server: Server) -> None:
        self.pulling = Coalesced(self._pull)
        self._subscribing = Coalesced(self._subscribe)
        self._server = server
        self._options: object = None
        self._complaints: list[str] = []

    def initialize(self, params: types.InitializeParams) -> None:
        options = params.initialization_options
        self._options = options.get(SECTION, options) if isinstance(options, dict) else options
        self._apply(None)

    def initialized(self, _: types.InitializedParams) -> None:
        self.pulling.request()
        self._subscribing.request()

    def changed(self, params: types.DidChangeConfigurationParams) -> None:
        if isinstance(params.settings, dict) and SECTION in params.settings:
            self._apply(params.settings[SECTION])
        else:
            self.pulling.request()

    async def _subscribe(self) -> None:
        if self._server.supports("workspace.did_change_configuration.dynamic_registration"):
            method = types.WORKSPACE_DID_CHANGE_CONFIGURATION
            params = types.RegistrationParams([types.Registration(method, method)])
            await self._server.ask(types.CLIENT_REGISTER_CAPABILITY, params)

    async def _pull(self) -> None:
        if self._server.supports("workspace.configuration"):
            # No scope: a folder's own settings must not choose where a run is sent.
            params = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
            _, sections = await self._server.ask(types.WORKSPACE_CONFIGURATION, params)
            if sections and sections[0] is not None:
                self._apply(sections[0])

    def _apply(self, section: object) -> None:
        server, documents = self._server, self._server.documents
        server.settings, complaints = read_settings(self._options, section)
        for complaint in complaints:
            if complaint not in self._complaints:
                server.tell(complaint, types.MessageType.Warning)
        self._complaints = complaints
        if documents.targets != server.settings.targets:
            documents.targets = server.settings.targets
            documents.check_all()
            server.problems.check_all()
