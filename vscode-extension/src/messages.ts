/** Notifications, whose buttons run commands. */

import * as vscode from "vscode";
import { LanguageClient, MessageType, type ShowMessageParams } from "vscode-languageclient/node";
import { currentAgent, findClients } from "./agents";
import { alternatives } from "./server/clients";
import { slotNamedIn } from "./server/keys";

/** The server adds the names of the options and variables that would mend an error, and with
 * `retry`, how to start a refused run again. */
type ServerMessage = ShowMessageParams & {
  remedy?: string[];
  retry?: object;
  buttons?: ServerButton[];
};

/** Opens a setting, runs a command on a file, or goes to a place, whose numbers start at 1. */
type ServerButton = { title: string } & (
  | { setting: string }
  | { command: string; uri?: string }
  | { uri: string; line: number; column: number }
);

type Call = [command: string, ...args: unknown[]];
type Buttons = Record<string, Call | undefined>;

/** VS Code cuts a message that has no button to one line of about this many characters. */
const ONE_LINE = 50;
/** More would not fit in a notification, beside Set API Key and the button for the rest. */
const CLIENT_BUTTONS = 2;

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
export async function showServerMessage(
  server: LanguageClient,
  { type, message, remedy = [], retry, buttons: given = [] }: ServerMessage,
): Promise<void> {
  let show = vscode.window.showInformationMessage;
  if (type === MessageType.Error) show = vscode.window.showErrorMessage;
  if (type === MessageType.Warning) show = vscode.window.showWarningMessage;
  const buttons: Buttons = {};
  const key = slotNamedIn(remedy);
  if (key) buttons["Set API Key"] = ["skilldesk.setApiKey", key.variable];
  if (key && retry) {
    const clients = alternatives(await findClients(server), currentAgent());
    for (const { title, agent } of clients.slice(0, CLIENT_BUTTONS))
      buttons[`Use ${title}`] = ["skilldesk.chooseAgent", { agent, retry }];
    const keyless = clients.filter(({ signsIn }) => signsIn).map(({ title }) => title);
    if (keyless.length)
      message += ` ${keyless.join(" and ")} can use your sign-in in place of a key.`;
    if (clients.length > CLIENT_BUTTONS) buttons["More…"] = ["skilldesk.chooseAgent", { retry }];
  } else if (remedy.includes("agent") || remedy.includes("login")) {
    buttons["Choose Agent"] = ["skilldesk.chooseAgent", { retry }];
  }
  // A missing key has its row of buttons already.
  if (!(key && retry)) for (const button of given) buttons[button.title] = callOf(button);
  if (!Object.keys(buttons).length && message.length > ONE_LINE) buttons.OK = undefined;
  void offer(show, message, buttons);
}

function callOf(button: ServerButton): Call {
  if ("setting" in button) return ["workbench.action.openSettings", `@id:${button.setting}`];
  if ("command" in button) return [button.command, { uri: button.uri }];
  const at = new vscode.Position(button.line - 1, button.column - 1);
  return ["vscode.open", vscode.Uri.parse(button.uri), { selection: new vscode.Range(at, at) }];
}
