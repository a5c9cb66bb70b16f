/** API keys live in SecretStorage, and leave it only for the server's environment. */

import * as vscode from "vscode";
import type { AgentClient } from "./server/clients";
import { KEY_SLOTS, KeySlot, slotNamedIn, slotsInUse, StoredKeys } from "./server/keys";
import { setting } from "./setup";

/** A locked keyring must not stop the checks, which need no key. */
export async function storedKeys(
  context: vscode.ExtensionContext,
  log: vscode.LogOutputChannel,
): Promise<StoredKeys> {
  const keys = new Map<KeySlot, string>();
  try {
    for (const slot of KEY_SLOTS) {
      const key = await context.secrets.get(slot.secret);
      if (key) keys.set(slot, key);
    }
  } catch (error) {
    log.warn(`The stored API keys could not be read: ${(error as Error).message}`);
  }
  return keys;
}

/** For the provider whose `variable` is given, or else for one that the settings use. */
export async function setApiKey(
  context: vscode.ExtensionContext,
  clients: readonly AgentClient[],
  variable: unknown,
): Promise<void> {
  const slot = slotNamedIn([variable]) ?? (await choose(needed(clients)));
  if (!slot) return;
  const key = await vscode.window.showInputBox({
    title: `Skilldesk: API Key for ${slot.label}`,
    prompt:
      "Kept in the editor's secret storage. Saving it restarts the server, which cancels any run. For another provider's key, first change the agent or the setting skilldesk.provider.",
    password: true,
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^[!-~]+$/.test(text.trim()) ? undefined : "Paste the key alone: ASCII, with no spaces.",
  });
  if (key === undefined) return;
  await context.secrets.store(slot.secret, key.trim());
  void vscode.commands.executeCommand("setContext", "skilldesk.savedKey", true);
  void vscode.window.showInformationMessage(`Skilldesk saved the API key for ${slot.label}.`);
}

export async function clearApiKey(
  context: vscode.ExtensionContext,
  clients: readonly AgentClient[],
  log: vscode.LogOutputChannel,
): Promise<void> {
  const stored = [...(await storedKeys(context, log)).keys()];
  const slot = await choose(stored.length ? stored : needed(clients));
  if (!slot) return;
  await context.secrets.delete(slot.secret);
  const inherited = process.env[slot.variable]
    ? ` Runs now use ${slot.variable} from the editor's environment.`
    : "";
  void vscode.window.showInformationMessage(
    `Skilldesk no longer holds an API key for ${slot.label}.${inherited}`,
  );
}

function needed(clients: readonly AgentClient[]): readonly KeySlot[] {
  return slotsInUse(setting, (name) => clients.find(({ agent }) => agent === name)?.provider);
}

async function choose(slots: readonly KeySlot[]): Promise<KeySlot | undefined> {
  if (slots.length === 1) return slots[0];
  return vscode.window.showQuickPick(slots, { title: "Skilldesk: Provider" });
}
