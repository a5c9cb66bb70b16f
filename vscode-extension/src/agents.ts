/** Choosing the agent: the built-in one, replay, or a client that is installed. */

import * as vscode from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import type { Connection } from "./connection";
import { AgentChoice, AgentClient, choiceOf, keyOf, titleOf } from "./server/clients";
import { sendSettings, setting } from "./setup";

/** What a refusal's button passes: its client, if it has one, and the run to start again. */
export interface AgentOffer {
  readonly agent?: string;
  readonly retry?: object;
}

type AgentItem = vscode.QuickPickItem & { choice?: AgentChoice };

export function currentAgent(): AgentChoice {
  const login = vscode.workspace.getConfiguration("skilldesk").get("login") === true;
  return choiceOf(setting("agent"), login);
}

/** The server only looks at its PATH. An older one does not know the request. */
export async function findClients(server: LanguageClient | undefined): Promise<AgentClient[]> {
  try {
    return (await server?.sendRequest<AgentClient[]>("skilldesk/clients", {})) ?? [];
  } catch (error) {
    server?.error("The server did not list the agent clients", error);
    return [];
  }
}

export async function chooseAgent(connection: Connection, offer: AgentOffer = {}): Promise<void> {
  if (!connection.mayRun() || !(await connection.require())) return;
  const clients = await findClients(connection.client);
  const offered = clients.find(({ agent }) => agent === offer.agent);
  const choice = await (offered ? keyOrSignIn(offered) : pick(clients));
  if (!choice || !(await settleBaseUrl(choice, clients))) return;
  try {
    // A sign-in was agreed to for one client, so no step in between may lend it to another.
    await save("login", false);
    await save("agent", choice.agent);
    if (choice.login) await save("login", true);
  } catch (error) {
    void vscode.window.showErrorMessage(`The agent was not changed: ${(error as Error).message}`);
    return;
  }
  const server = offer.retry && (await connection.ready());
  if (!server) return;
  await sendSettings(server);
  await server.sendRequest("skilldesk/retry", offer.retry).catch(() => undefined);
}

/** Never removes a setting: in a remote window, the local user's value may then show through. */
async function save(name: string, value: string | boolean): Promise<void> {
  const settings = vscode.workspace.getConfiguration("skilldesk");
  if (settings.get(name) !== value)
    await settings.update(name, value, vscode.ConfigurationTarget.Global);
}

async function pick(clients: readonly AgentClient[]): Promise<AgentChoice | undefined> {
  const current = currentAgent();
  const item = (agent: string, login: boolean, detail: string): AgentItem => ({
    label: titleOf({ agent, login }, clients),
    description: agent === current.agent && login === current.login ? "current" : undefined,
    detail,
    choice: { agent, login },
  });
  const items = [
    item("", false, "Skilldesk's own small agent. Needs your provider's API key"),
    item("replay", false, "Plays stored tool calls again. Only a judge needs a model"),
    { label: "Installed clients", kind: vscode.QuickPickItemKind.Separator },
  ];
  for (const client of clients.filter(({ path }) => path)) {
    const key = `your ${keyOf(client)?.label ?? "provider's"} API key`;
    items.push(item(client.agent, false, `In Skilldesk's sandbox. Needs ${key}`));
    if (client.signsIn)
      items.push(item(client.agent, true, "On your plan, with no API key, but a weaker sandbox"));
  }
  const absent = clients.filter(({ path }) => !path).map(({ title }) => title);
  const choice = (
    await vscode.window.showQuickPick(items, {
      title: "Skilldesk: Agent",
      placeHolder: absent.length ? `Not on PATH: ${absent.join(", ")}` : undefined,
    })
  )?.choice;
  const client = clients.find(({ agent }) => agent === choice?.agent);
  return client && choice?.login ? confirmSignIn(client) : choice;
}

function keyOrSignIn(client: AgentClient): Promise<AgentChoice | undefined> {
  return client.signsIn
    ? confirmSignIn(client, "Use an API Key")
    : Promise.resolve({ agent: client.agent, login: false });
}

async function confirmSignIn(
  client: AgentClient,
  ...otherwise: string[]
): Promise<AgentChoice | undefined> {
  const { agent, title } = client;
  const detail = [
    `Runs in every workspace will start your own signed-in ${title} on this machine, and need no API key. Skilldesk never reads or copies the login.`,
    `This is weaker than Skilldesk's sandbox. ${title} runs as you, and only its own sandbox holds the agent. A skill may read files outside your home, memory and processes are not capped, and some of your set-up may affect the results. Use it for skills that you trust.`,
    `Runs count against your plan, and ${keyOf(client)?.label ?? "the vendor"}'s terms apply.`,
  ].join("\n\n");
  const agree = "Use My Sign-in";
  const answer = await vscode.window.showWarningMessage(
    `Use ${title} with your sign-in?`,
    { modal: true, detail },
    agree,
    ...otherwise,
  );
  return answer ? { agent, login: answer === agree } : undefined;
}

/** A base URL gets the agent's key, and one click must not give it another provider's, or a login. */
async function settleBaseUrl(next: AgentChoice, clients: readonly AgentClient[]): Promise<boolean> {
  const [before, after] = [currentAgent(), next].map(
    ({ agent }) =>
      clients.find((c) => c.agent === agent)?.provider ?? (setting("provider") || "anthropic"),
  );
  if (!setting("baseUrl") || (before === after && !next.login)) return true;
  const detail = next.login
    ? "The client would send your login to the server in the setting skilldesk.baseUrl."
    : `${titleOf(next, clients)} uses the ${after} provider. Its credentials would go to the server in the setting skilldesk.baseUrl, which has so far been used for ${before}.`;
  const clear = "Clear the Base URL";
  const answer = await vscode.window.showWarningMessage(
    "Keep the base URL?",
    { modal: true, detail },
    clear,
    "Keep It",
  );
  if (answer === clear) await save("baseUrl", "");
  return answer !== undefined;
}
