/** The lens More…, as a quick pick. Other editors get the server's `window/showMessageRequest`. */

import * as vscode from "vscode";
import type { Command, LanguageClient } from "vscode-languageclient/node";

export const MORE = "skilldesk.more";

/** The choice runs as any command does, so it needs the same trust. */
export async function pickMore(client: LanguageClient | undefined, where: unknown): Promise<unknown> {
  const commands = (await client?.sendRequest<Command[]>("skilldesk/more", where)) ?? [];
  const chosen = await vscode.window.showQuickPick(
    commands.map((command) => ({ label: command.title, command })),
    { placeHolder: "Choose a command" },
  );
  if (!chosen) return undefined;
  const { command, arguments: args = [] } = chosen.command;
  return vscode.commands.executeCommand(command, ...(args as unknown[]));
}
