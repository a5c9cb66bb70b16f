import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import type { Connection } from "../connection";
import { artifactCommands } from "./artifacts";
import { Marks } from "./marks";
import * as protocol from "./protocol";
import { Runs } from "./runs";
import { HAS_ARMS, Tree } from "./tree";

const PROFILES = {
  Run: "skilldesk.run",
  Compare: "skilldesk.compare",
  Robustness: "skilldesk.robustness",
};

export function activateResults(context: vscode.ExtensionContext, connection: Connection): void {
  const controller = vscode.tests.createTestController("skilldesk", "Skilldesk");
  const tree = new Tree(controller, connection);
  const runs = new Runs(controller, connection, tree);
  const marks = new Marks(context.extensionUri, tree);

  const refresh = async () => {
    await tree.list();
    await Promise.all(tree.all().flatMap((suite) => (suite.loading ? tree.load(suite) : [])));
  };
  controller.refreshHandler = refresh;
  controller.resolveHandler = async (item) => {
    const suite = item && tree.locate(item).suite;
    await (suite ? tree.load(suite) : tree.list());
  };
  for (const [label, command] of Object.entries(PROFILES)) {
    const start = (request: vscode.TestRunRequest) => runs.start(command, request);
    controller.createRunProfile(
      label,
      vscode.TestRunProfileKind.Run,
      start,
      command === PROFILES.Run,
      command === PROFILES.Run ? undefined : HAS_ARMS,
    );
  }

  const attach = (client: LanguageClient) => {
    client.onNotification(protocol.suitesChanged, () => tree.listSoon());
    client.onNotification(protocol.testsChanged, ({ uri, ran }) => {
      const suite = tree.find(uri);
      if (suite && (ran || suite.loading)) tree.loadSoon(suite);
    });
    client.onNotification(protocol.runStarted, (e) =>
      runs.started(e.run, e.title, e.uri, e.selectors),
    );
    client.onNotification(protocol.runOutput, (e) => runs.output(e.run, e.text, e.selector));
    client.onNotification(protocol.runEnded, (e) => {
      runs.ended(e.run, e.text);
      // For the walkthrough, whose `onCommand` hears neither a lens nor the Test Explorer.
      if (!e.error) void vscode.commands.executeCommand("setContext", "skilldesk.ran", true);
    });
    void refresh();
  };

  context.subscriptions.push(
    controller,
    tree,
    marks,
    ...artifactCommands(connection, tree),
    connection.onDidStart(attach),
    connection.onDidStop(() => runs.serverStopped()),
    tree.onDidLoad((suite) => {
      runs.show(suite);
      marks.draw();
    }),
    vscode.window.onDidChangeVisibleTextEditors(() => {
      marks.draw();
      tree.loadVisible();
    }),
  );
}
