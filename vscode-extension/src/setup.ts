/** The window's settings, choosing its server, and installing the bundled one. */

import { mkdirSync } from "node:fs";
import * as vscode from "vscode";
import { DidChangeConfigurationNotification, LanguageClient } from "vscode-languageclient/node";
import { findServer } from "./server/discover";
import { Host, Program } from "./server/host";
import { bundledWheel, findPython, install, installed, wasInstalled } from "./server/install";

export function setting(name: string): string {
  const value = vscode.workspace.getConfiguration("skilldesk").get(name);
  return typeof value === "string" ? value.trim() : "";
}

/** A model's name can choose a provider, so the server must know which a repository gave. */
export function serverSettings(): Record<string, unknown> {
  const settings = vscode.workspace.getConfiguration("skilldesk");
  const fromWorkspace = ["model", "judgeModel"].filter(
    (key) => settings.inspect(key)?.workspaceValue !== undefined,
  );
  const values = vscode.workspace.getConfiguration().get<object>("skilldesk");
  return { ...values, fromWorkspace };
}

/** The server also asks for them, but a run that follows at once must not depend on the answer. */
export function sendSettings(server: LanguageClient): Promise<void> {
  const settings = { skilldesk: serverSettings() };
  return server.sendNotification(DidChangeConfigurationNotification.type, { settings });
}

export function hostOf(context: vscode.ExtensionContext): Host {
  const storage = context.globalStorageUri.fsPath;
  mkdirSync(storage, { recursive: true });
  const folders = (vscode.workspace.workspaceFolders ?? []).filter(
    ({ uri }) => uri.scheme === "file",
  );
  return {
    env: process.env,
    folders: folders.map(({ uri }) => uri.fsPath),
    trusted: vscode.workspace.isTrusted,
    storage,
  };
}

/** Undefined when there is none and the user has yet to agree to an install. */
export async function locate(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<Program | undefined> {
  const host = hostOf(context);
  const found =
    findServer(host, setting("serverPath")) ?? installed(host, bundledWheel(context.extensionPath));
  return found ?? (wasInstalled(host) ? installBundled(context, log) : undefined);
}

/** Undefined when the user cancels. */
export async function installBundled(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<Program | undefined> {
  const host = hostOf(context);
  const title = "Installing the Skilldesk server";
  const options = { location: vscode.ProgressLocation.Notification, title, cancellable: true };
  return vscode.window.withProgress(options, async (progress, token) => {
    const abort = new AbortController();
    token.onCancellationRequested(() => abort.abort());
    const report = (text: string) => {
      log.info(text.trimEnd());
      const step = /^(Collecting [\w.-]+|Installing collected packages)/m.exec(text);
      if (step) progress.report({ message: step[0] });
    };
    try {
      const python = await findPython(host, setting("pythonPath"));
      return await install(host, python, bundledWheel(context.extensionPath), {
        signal: abort.signal,
        log: report,
      });
    } catch (error) {
      if (abort.signal.aborted) return undefined;
      throw error;
    }
  });
}
