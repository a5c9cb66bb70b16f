/**
 * A skill's other files: open pages and scripts, which the server checks, and any
 * unsaved file, so that checks and runs use what the author sees.
 *
 * They are sent by hand. A document selector cannot tell whether a file lies in a skill, and
 * would put our Rename and completion in every Markdown and Python file.
 */

import * as vscode from "vscode";
import {
  CodeActionRequest,
  DefinitionRequest,
  DocumentLinkRequest,
  LanguageClient,
} from "vscode-languageclient/node";
import { isInSkill, isSelected, mayBeChecked, mayLinkToSkill } from "./files";

const PAGES = { scheme: "file", pattern: "**/*.{md,markdown}" };

export function shareUnsaved(client: LanguageClient): vscode.Disposable {
  const shared = new Set<vscode.TextDocument>();
  const convert = client.code2ProtocolConverter;
  const send = (method: string, params: object) => {
    client.sendNotification(`textDocument/${method}`, params).catch(() => undefined);
  };
  const update = (document: vscode.TextDocument) => {
    const { uri } = document;
    if (uri.scheme !== "file" || isSelected(uri)) return;
    if (document.isClosed || !(document.isDirty || mayBeChecked(document))) {
      if (shared.delete(document)) send("didClose", convert.asCloseTextDocumentParams(document));
    } else if (shared.has(document)) {
      send("didChange", convert.asChangeTextDocumentParams(document));
    } else if (isInSkill(uri.fsPath) || (document.isDirty && mayLinkToSkill(uri.fsPath))) {
      shared.add(document);
      send("didOpen", convert.asOpenTextDocumentParams(document));
    }
  };
  vscode.workspace.textDocuments.forEach(update);
  return vscode.Disposable.from(
    vscode.workspace.onDidOpenTextDocument(update),
    vscode.workspace.onDidChangeTextDocument(({ document }) => update(document)),
    vscode.workspace.onDidSaveTextDocument(update),
    vscode.workspace.onDidCloseTextDocument(update),
    ...provide(client, shared),
  );
}

/** Quick fixes, go-to-definition and links. */
function provide(client: LanguageClient, shared: Set<vscode.TextDocument>): vscode.Disposable[] {
  const { code2ProtocolConverter: to, protocol2CodeConverter: from } = client;
  const files = { scheme: "file" };
  const { QuickFix, SourceFixAll } = vscode.CodeActionKind;
  const actions: vscode.CodeActionProvider = {
    async provideCodeActions(document, range, context, token) {
      if (!shared.has(document)) return undefined;
      const params = {
        textDocument: to.asTextDocumentIdentifier(document),
        range: to.asRange(range),
        context: await to.asCodeActionContext(context, token),
      };
      const found = await client.sendRequest(CodeActionRequest.type, params, token);
      return from.asCodeActionResult(found ?? [], token);
    },
  };
  return [
    vscode.languages.registerCodeActionsProvider(files, actions, {
      providedCodeActionKinds: [QuickFix, SourceFixAll],
    }),
    vscode.languages.registerDefinitionProvider(PAGES, {
      async provideDefinition(document, position, token) {
        if (!shared.has(document)) return undefined;
        const params = to.asTextDocumentPositionParams(document, position);
        const found = await client.sendRequest(DefinitionRequest.type, params, token);
        return from.asDefinitionResult(found, token);
      },
    }),
    vscode.languages.registerDocumentLinkProvider(PAGES, {
      async provideDocumentLinks(document, token) {
        if (!shared.has(document)) return undefined;
        const params = { textDocument: to.asTextDocumentIdentifier(document) };
        const found = await client.sendRequest(DocumentLinkRequest.type, params, token);
        return from.asDocumentLinks(found, token);
      },
    }),
  ];
}
