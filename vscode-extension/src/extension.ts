import * as vscode from "vscode";
import { AgentOffer, chooseAgent, findClients } from "./agents";
import { clearApiKey, setApiKey } from "./apiKey";
import { configure } from "./configure";
import { Connection } from "./connection";
import {
  belongsToSkill,
  BENCHFLOW_GLOB,
  FILE_GLOB,
  holdsWebTasks,
  isInSkill,
  isOurs,
  isTaskDocument,
  mayBeChecked,
} from "./files";
import { provideImproved } from "./improvement";
import { labelVerdict } from "./labels";
import { newSkill } from "./newSkill";
import { linkCommands } from "./report";
import { activateResults } from "./results";
import { showAgent, showStatus } from "./statusBar";

let active: Connection | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Skilldesk", { log: true });
  const connection = (active = new Connection(context, log));
  const clients = async () => findClients(await connection.ready());
  const commands: Record<string, (argument?: unknown) => unknown> = {
    newSkill: (folder) => newSkill(context, connection, folder),
    ablateSkill: () => onOpenSkill(connection, "ablate"),
    improveSkill: () => onOpenSkill(connection, "improve", { part: "body" }),
    improveDescription: () => onOpenSkill(connection, "improve", { part: "description" }),
    draftEvals: () => onOpenSkill(connection, "draft"),
    configure: () => configure(context),
    chooseAgent: (offer) => chooseAgent(connection, offer as AgentOffer | undefined),
    setApiKey: async (variable) => setApiKey(context, await clients(), variable),
    clearApiKey: async () => clearApiKey(context, await clients(), log),
    judgeIsWrong: () => labelVerdict(connection.client, "wrong"),
    judgeIsRight: () => labelVerdict(connection.client, "right"),
    removeLabel: () => labelVerdict(connection.client, "unlabelled"),
    restart: () => connection.restart(),
    installServer: () => connection.install(),
    showLog: () => log.show(),
  };
  context.subscriptions.push(
    log,
    showStatus(connection),
    showAgent(connection),
    provideImproved(),
    ...linkCommands(),
    ...Object.entries(commands).map(([name, act]) =>
      vscode.commands.registerCommand(`skilldesk.${name}`, act),
    ),
    context.secrets.onDidChange(() => connection.refresh()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => connection.refresh()),
    vscode.workspace.onDidChangeConfiguration((event) => {
      const affects = (name: string) => event.affectsConfiguration(`skilldesk.${name}`);
      if (affects("serverPath") || (affects("pythonPath") && !connection.client))
        connection.refresh();
    }),
    vscode.workspace.onDidChangeWorkspaceFolders(({ added }) => {
      // The new folder may bring a server, or be the untrusted home of the one that is running.
      if (added.length && (!connection.client || !vscode.workspace.isTrusted)) connection.refresh();
      void startIfWanted(connection);
    }),
    vscode.workspace.onDidOpenTextDocument(
      (document) => needsServer(document) && connection.want(),
    ),
    vscode.window.onDidChangeActiveTextEditor(markTask),
  );
  markTask(vscode.window.activeTextEditor);
  activateResults(context, connection);
  void startIfWanted(connection);
}

export function deactivate(): Promise<void> | undefined {
  return active?.stop();
}

/** The palette gives no argument, and the server's commands need a file of the skill. */
async function onOpenSkill(connection: Connection, command: string, more = {}): Promise<void> {
  const file = vscode.window.activeTextEditor?.document.uri;
  if (!file || !belongsToSkill(file)) {
    void vscode.window.showInformationMessage("Open a SKILL.md or its evals first.");
  } else if (await connection.require()) {
    const uri = connection.client?.code2ProtocolConverter.asUri(file);
    await vscode.commands.executeCommand(`skilldesk.${command}`, { uri, ...more });
  }
}

function needsServer(document: vscode.TextDocument): boolean {
  if (isOurs(document.uri) || holdsWebTasks(document)) return true;
  return mayBeChecked(document) && isInSkill(document.uri.fsPath);
}

/** Any Markdown or JSON file activates the extension, but only one of ours starts a server. */
async function startIfWanted(connection: Connection): Promise<void> {
  const open = vscode.workspace.textDocuments.some(needsServer);
  const holds = async (glob: string) =>
    (await vscode.workspace.findFiles(glob, "**/{node_modules,site-packages}/**", 1)).length > 0;
  if (open || (await holds(FILE_GLOB)) || (await holds(BENCHFLOW_GLOB))) connection.want();
}

/** Menus know a file only by its name, which does not tell a task.md from a note. */
function markTask(editor: vscode.TextEditor | undefined): void {
  const isTask =
    editor !== undefined &&
    (isTaskDocument(editor.document.uri.fsPath) || holdsWebTasks(editor.document));
  void vscode.commands.executeCommand("setContext", "skilldesk.isTaskDocument", isTask);
}
