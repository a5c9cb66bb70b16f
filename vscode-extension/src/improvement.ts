/** Shows what Improve found beside the text that it would replace. Other editors open its diff. */

import { posix } from "node:path";
import * as vscode from "vscode";
import type { LanguageClient, ShowDocumentParams } from "vscode-languageclient/node";

const SCHEME = "skilldesk-improved";

/** By the URI of its tab. */
const texts = new Map<string, string>();

export function provideImproved(): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: (uri) => texts.get(uri.toString()),
  });
}

/** Whether the document was the diff of an improvement, which is now on show. */
export async function showImprovement(
  client: LanguageClient | undefined,
  { uri }: ShowDocumentParams,
): Promise<boolean> {
  if (!uri.endsWith(".diff")) return false;
  type Improved = { skill: string; text: string } | null;
  const found = await client?.sendRequest<Improved>("skilldesk/improved", { uri });
  if (!found) return false;
  const skill = vscode.Uri.parse(found.skill);
  // Not named SKILL.md, or it would be checked and offered runs as a skill of its own.
  const path = `${posix.dirname(vscode.Uri.parse(uri).path)}/improved.md`;
  const improved = vscode.Uri.from({ scheme: SCHEME, path });
  texts.set(improved.toString(), found.text);
  const title = `${posix.basename(skill.path)} ↔ Improved`;
  await vscode.commands.executeCommand("vscode.diff", skill, improved, title);
  return true;
}
