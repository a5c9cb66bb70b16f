/** Shows a report or a trial in a tab. In a remote window, no browser could reach the server's file. */

import { posix } from "node:path";
import * as vscode from "vscode";
import type { ShowDocumentParams } from "vscode-languageclient/node";

const OPEN_STORED = "skilldesk.openStoredFile";
const OPEN_TRIAL = "skilldesk.openLinkedTrial";
/** An agent's text cannot pass for one of these, since its `<` and `"` are escaped. */
const STORED_LINK = /(?<=<a class="stored" href=")[^"]*/g;

const panels = new Map<string, vscode.WebviewPanel>();

export function isReport({ uri, external }: ShowDocumentParams): boolean {
  return external === true && uri.startsWith("file:") && uri.endsWith(".html");
}

/** Each report has a tab. Trials share one beside the editor, as the author goes through them. */
export async function showReport(uri: vscode.Uri): Promise<void> {
  const html = new TextDecoder().decode(await vscode.workspace.fs.readFile(uri));
  const isTrial = posix.basename(uri.path) !== "report.html";
  const key = isTrial ? "trial" : uri.toString();
  let panel = panels.get(key);
  if (!panel) {
    panel = vscode.window.createWebviewPanel(
      "skilldesk.report",
      isTrial ? "Skilldesk Trial" : "Skilldesk Report",
      { viewColumn: vscode.ViewColumn[isTrial ? "Beside" : "Active"], preserveFocus: isTrial },
      // A page holds a model's words, so it gets no scripts or files, and only the one command.
      {
        enableScripts: false,
        enableCommandUris: [OPEN_STORED],
        localResourceRoots: [],
        enableFindWidget: true,
      },
    );
    panel.onDidDispose(() => panels.delete(key));
    panels.set(key, panel);
  }
  // A webview follows no link to a file.
  const folder = vscode.Uri.joinPath(uri, "..").toString();
  panel.webview.html = html.replace(STORED_LINK, (href) => link(OPEN_STORED, `${folder}/${href}`));
  panel.reveal(undefined, isTrial);
}

/** A verdict's link leads to its trial, where other editors can only be given a stored file. */
export function linkTrial(diagnostic: vscode.Diagnostic): vscode.Diagnostic {
  const { code, data } = diagnostic as vscode.Diagnostic & { data?: { trial?: string } };
  if (typeof code !== "object" || !data?.trial) return diagnostic;
  diagnostic.relatedInformation = diagnostic.relatedInformation?.filter(
    ({ location }) => location.uri.path !== code.target.path,
  );
  const target = vscode.Uri.parse(link(OPEN_TRIAL, JSON.stringify(data)));
  diagnostic.code = { value: `${code.value}: open the trial`, target };
  return diagnostic;
}

export function linkCommands(): vscode.Disposable[] {
  return [
    onLink(OPEN_STORED, (address) => openStored(vscode.Uri.parse(address))),
    onLink(OPEN_TRIAL, (json) => vscode.commands.executeCommand("skilldesk.trial", JSON.parse(json))),
  ];
}

async function openStored(file: vscode.Uri): Promise<void> {
  // Not in the page's own group, where the file would cover it.
  const { all, activeTabGroup } = vscode.window.tabGroups;
  const other = all.find((group) => !(group.activeTab?.input instanceof vscode.TabInputWebview));
  const column = (other ?? activeTabGroup).viewColumn;
  await vscode.commands.executeCommand("vscode.open", file, column);
}

/** In Base64, because VS Code decodes the arguments of a link twice, and a path may hold a `%`. */
function link(command: string, text: string): string {
  const packed = Buffer.from(text).toString("base64url");
  return `command:${command}?${encodeURIComponent(JSON.stringify([packed]))}`;
}

function onLink(command: string, act: (text: string) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(command, (packed: string) =>
    act(Buffer.from(packed, "base64url").toString()),
  );
}
