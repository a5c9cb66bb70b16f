/** What a run would use, or what keeps it from starting. */

import * as vscode from "vscode";
import { currentAgent, findClients } from "./agents";
import { Connection } from "./connection";
import { AgentClient, titleOf } from "./server/clients";
import { setting } from "./setup";

type Look = [text: string, tooltip: string, command: string, background?: "warning" | "error"];

export function showStatus(connection: Connection): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 50);
  item.name = "Skilldesk";
  const update = () => {
    if (connection.state === "idle") return;
    const [text, tooltip, command, background] = look(connection);
    Object.assign(item, { text, tooltip, command });
    item.backgroundColor =
      background && new vscode.ThemeColor(`statusBarItem.${background}Background`);
    item.show();
  };
  update();
  return vscode.Disposable.from(
    item,
    connection.onDidChangeState(update),
    vscode.workspace.onDidChangeConfiguration(update),
  );
}

/** Shown only while a run could start. */
export function showAgent(connection: Connection): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("agent", vscode.StatusBarAlignment.Right, 50.1);
  item.name = "Skilldesk Agent";
  item.command = "skilldesk.chooseAgent";
  let clients: AgentClient[] = [];
  const update = async () => {
    if (connection.client) clients = await findClients(connection.client);
    if (connection.state !== "running" || !vscode.workspace.isTrusted) return item.hide();
    const choice = currentAgent();
    const client = clients.find(({ agent }) => agent === choice.agent);
    item.text = `$(hubot) ${titleOf(choice, clients)}`;
    item.tooltip = "Skilldesk: click to choose the agent";
    if (client) item.tooltip += `\n${client.title}: ${client.path ?? "not on PATH"}`;
    item.show();
  };
  return vscode.Disposable.from(
    item,
    connection.onDidChangeState(update),
    vscode.workspace.onDidChangeConfiguration(
      (event) => event.affectsConfiguration("skilldesk") && update(),
    ),
  );
}

function look({ state, program }: Connection): Look {
  if (state === "starting")
    return ["$(loading~spin) Skilldesk", "The server is starting", "skilldesk.showLog"];
  if (state === "missing") {
    return [
      "$(warning) Skilldesk: no server",
      "Click to install the bundled server and download its dependencies",
      "skilldesk.installServer",
      "warning",
    ];
  }
  if (state === "failed")
    return [
      "$(error) Skilldesk: stopped",
      "Click to restart the server",
      "skilldesk.restart",
      "error",
    ];
  if (!vscode.workspace.isTrusted) {
    return [
      "$(shield) Skilldesk: checks only",
      "Evals do not run in Restricted Mode",
      "workbench.trust.manage",
    ];
  }
  const model = setting("model");
  const sandbox = setting("sandbox") || "auto";
  const tooltip = [
    "Skilldesk: click to change the model or the sandbox",
    `Model: ${model || "the one in skilldesk.toml, or else the agent's default"}`,
    `Server: ${program?.command}`,
  ].join("\n");
  const parts = [
    model || "default model",
    currentAgent().login
      ? "client's sandbox"
      : sandbox === "none"
        ? "no sandbox"
        : `${sandbox} sandbox`,
  ];
  return [
    `$(beaker) ${parts.join(" · ")}`,
    tooltip,
    "skilldesk.configure",
    sandbox === "none" ? "warning" : undefined,
  ];
}
