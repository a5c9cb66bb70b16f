/** The menu behind the status bar item. */

import * as vscode from "vscode";
import { setting } from "./setup";

interface Manifest {
  contributes: {
    configuration: {
      properties: { "skilldesk.sandbox": { enum: string[]; enumDescriptions: string[] } };
    };
  };
}

export async function configure(context: vscode.ExtensionContext): Promise<void> {
  const command =
    (id: string, ...args: string[]) =>
    () =>
      vscode.commands.executeCommand(id, ...args);
  const items = [
    { label: "$(hubot) Agent", act: command("skilldesk.chooseAgent") },
    { label: "$(sparkle) Model", description: setting("model") || "default", act: chooseModel },
    {
      label: "$(shield) Sandbox",
      description: setting("sandbox"),
      act: () => chooseSandbox(context),
    },
    { label: "$(key) Set API Key", act: command("skilldesk.setApiKey") },
    {
      label: "$(gear) All Settings",
      act: command("workbench.action.openSettings", `@ext:${context.extension.id}`),
    },
    { label: "$(debug-restart) Restart Server", act: command("skilldesk.restart") },
    { label: "$(output) Show Log", act: command("skilldesk.showLog") },
  ];
  await (await vscode.window.showQuickPick(items, { title: "Skilldesk" }))?.act();
}

async function chooseModel(): Promise<void> {
  const model = await vscode.window.showInputBox({
    title: "Skilldesk: Model",
    prompt:
      "A model id. Leave it empty for the one in skilldesk.toml, or else the agent's default.",
    value: setting("model"),
  });
  if (model === undefined) return;
  const settings = vscode.workspace.getConfiguration("skilldesk");
  // A user setting would have no effect under the workspace's own.
  const inWorkspace = settings.inspect("model")?.workspaceValue !== undefined;
  await settings.update(
    "model",
    inWorkspace ? model.trim() : model.trim() || undefined,
    !inWorkspace,
  );
}

async function chooseSandbox(context: vscode.ExtensionContext): Promise<void> {
  const schema = (context.extension.packageJSON as Manifest).contributes.configuration.properties[
    "skilldesk.sandbox"
  ];
  const items = schema.enum.map((label, index) => ({
    label,
    description: label === setting("sandbox") ? "current" : undefined,
    detail: schema.enumDescriptions[index],
  }));
  const chosen = await vscode.window.showQuickPick(items, { title: "Skilldesk: Sandbox" });
  if (!chosen) return;
  if (chosen.label === "none") {
    const detail =
      "The agent's commands will run as you, with your files and your network, in every workspace.";
    if (
      !(await vscode.window.showWarningMessage(
        "Run evals without a sandbox?",
        { modal: true, detail },
        "Use No Sandbox",
      ))
    )
      return;
  }
  await vscode.workspace
    .getConfiguration("skilldesk")
    .update("sandbox", chosen.label, vscode.ConfigurationTarget.Global);
}
