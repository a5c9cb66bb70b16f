/**
 * Unsaved scripts, references and fixtures, so that checks and runs use what the author sees.
 *
 * They are sent by hand: in the document selector they would also get our Rename and completion.
 */

import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { isInSkill, isSelected, mayLinkToSkill } from "./files";

export function shareUnsaved(client: LanguageClient): vscode.Disposable {
  const shared = new Set<vscode.TextDocument>();
  const convert = client.code2ProtocolConverter;
  const send = (method: string, params: object) => {
    client.sendNotification(`textDocument/${method}`, params).catch(() => undefined);
  };
  const update = (document: vscode.TextDocument) => {
    const { uri } = document;
    if (uri.scheme !== "file" || isSelected(uri)) return;
    if (document.isClosed || !document.isDirty) {
      if (shared.delete(document)) send("didClose", convert.asCloseTextDocumentParams(document));
    } else if (shared.has(document)) {
      send("didChange", convert.asChangeTextDocumentParams(document));
    } else if (mayLinkToSkill(uri.fsPath) || isInSkill(uri.fsPath)) {
      shared.add(document);
      send("didOpen", convert.asOpenTextDocumentParams(document));
    }
  };
  vscode.workspace.textDocuments.forEach(update);
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document }) => update(document)),
    vscode.workspace.onDidSaveTextDocument(update),
    vscode.workspace.onDidCloseTextDocument(update),
  );
}
