/** Notifications, whose buttons run commands. */

import * as vscode from "vscode";
import { MessageType, type ShowMessageParams } from "vscode-languageclient/node";
import { slotNamedIn } from "./server/keys";

/** The server adds the names of the options and variables that would mend an error. */
type ServerMessage = ShowMessageParams & { remedy?: string[] };

type Buttons = Record<string, [command: string, ...args: string[]] | undefined>;

/** VS Code cuts a message that has no button to one line of about this many characters. */
const ONE_LINE = 50;

/** Resolves with the button that was chosen, once its command has ended. */
export async function offer(
  show: (message: string, ...buttons: string[]) => Thenable<string | undefined>,
  message: string,
  buttons: Buttons,
): Promise<string | undefined> {
  const chosen = await show(message, ...Object.keys(buttons));
  const command = buttons[chosen ?? ""];
  if (command) await vscode.commands.executeCommand(...command);
  return chosen;
}

/** In full: the end of a message holds the remedy, or says that a gain is inconclusive. */
export function showServerMessage({ type, message, remedy = [] }: ServerMessage): void {
  let show = vscode.window.showInformationMessage;
  if (type === MessageType.Error) show = vscode.window.showErrorMessage;
  if (type === MessageType.Warning) show = vscode.window.showWarningMessage;
  const buttons: Buttons = {};
  const key = slotNamedIn(remedy);
  if (key) buttons["Set API Key"] = ["skilldesk.setApiKey", key.variable];
  else if (message.length > ONE_LINE) buttons.OK = undefined;
  void offer(show, message, buttons);
}
