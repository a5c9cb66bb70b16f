/** Shows what Improve found beside the text that it would replace. Other editors open its diff. */

import { posix } from "node:path";
import * as vscode from "vscode";
import type { LanguageClient, ShowDocumentParams } from "vscode-languageclient/node";

const SCHEME = "skilldesk-improved";

/** `uri` is that of the SKILL.md. */
type Improved = { uri: string; run: string; text: string };

/** By the URI of the right side of its tab. */
const shown = new Map<string, Improved>();

export function provideImproved(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => shown.get(uri.toString())?.text,
    }),
    // A diff has no lenses, and the notification is gone before a long one has been read.
    vscode.commands.registerCommand("skilldesk.applyPreviewed", (side?: vscode.Uri) => {
      const found = shown.get(String(side));
      return found && vscode.commands.executeCommand("skilldesk.apply", { uri: found.uri, run: found.run });
    }),
    vscode.workspace.onDidChangeTextDocument(({ document }) => leaveIfApplied(document)),
  );
}

/** Whether the document was the diff of an improvement, which is now on show. */
export async function showImprovement(
  client: LanguageClient | undefined,
  { uri }: ShowDocumentParams,
): Promise<boolean> {
  if (!uri.endsWith(".diff")) return false;
  const found = await client?.sendRequest<Improved | null>("skilldesk/improved", { uri });
  if (!found) return false;
  const skill = vscode.Uri.parse(found.uri);
  // Not named SKILL.md, or it would be checked and offered runs as a skill of its own.
  const path = `${posix.dirname(vscode.Uri.parse(uri).path)}/improved.md`;
  const improved = vscode.Uri.from({ scheme: SCHEME, path });
  shown.set(improved.toString(), found);
  const title = `${posix.basename(skill.path)} ↔ Improved`;
  await vscode.commands.executeCommand("vscode.diff", skill, improved, title);
  return true;
}

/** The diff is then empty, and Undo works only in the skill's own tab. */
async function leaveIfApplied(document: vscode.TextDocument): Promise<void> {
  if (!shown.size) return;
  const lines = (text?: string) => text?.replace(/\r\n?/g, "\n");
  const isApplied = ({ input }: vscode.Tab) =>
    input instanceof vscode.TabInputTextDiff &&
    input.modified.scheme === SCHEME &&
    input.original.toString() === document.uri.toString() &&
    lines(shown.get(input.modified.toString())?.text) === lines(document.getText());
  const applied = () => vscode.window.tabGroups.all.flatMap(({ tabs }) => tabs).filter(isApplied);
  if (!applied().length) return;
  await vscode.window.showTextDocument(document, { preview: false });
  await vscode.window.tabGroups.close(applied());
}
