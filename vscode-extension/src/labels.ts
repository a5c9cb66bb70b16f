/** The palette's way to overrule the judge. Unlike a code action, it asks for a trial and a note. */

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";

interface Judged {
  trial: string;
  status: "passed" | "failed";
  evidence: string;
  /** Null without a label. */
  note: string | null;
  argument: object;
}

export async function labelVerdict(
  client: LanguageClient | undefined,
  judge: "wrong" | "right" | "unlabelled",
): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (!client || !editor) return;
  const { line, character } = editor.selection.active;
  const uri = client.code2ProtocolConverter.asUri(editor.document.uri);
  const all = await client.sendRequest<Judged[]>("skilldesk/judged", { uri, line, character });
  const removes = judge === "unlabelled";
  const items = all
    .filter(({ note }) => !removes || note !== null)
    .map((each) => ({ label: each.trial, description: each.status, detail: each.evidence, each }));
  if (!items.length) {
    const wanted = removes ? "has a label" : "the judge has passed or failed";
    void vscode.window.showInformationMessage(`Put the cursor on an assertion that ${wanted}.`);
    return;
  }
  const placeHolder = "Which trial's verdict?";
  const chosen = items.length > 1 ? await vscode.window.showQuickPick(items, { placeHolder }) : items[0];
  if (!chosen) return;
  const note = removes
    ? ""
    : await vscode.window.showInputBox({
        title: `The judge ${chosen.each.status} this, and is ${judge}`,
        prompt: "Say why, or leave it empty.",
        value: chosen.each.note ?? "",
      });
  if (note === undefined) return;
  await vscode.commands.executeCommand("skilldesk.label", { ...chosen.each.argument, judge, note });
}
