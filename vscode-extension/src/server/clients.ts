/** The agent clients that the server knows, and how the editor presents them. */

import { KEY_SLOTS, KeySlot } from "./keys";

/** As the server's `skilldesk/clients` gives it. */
export interface AgentClient {
  readonly agent: string;
  readonly title: string;
  /** Null when it is not on the server's PATH. */
  readonly path: string | null;
  /** The only one that it can use. */
  readonly provider: string | null;
  readonly signsIn: boolean;
}

/** The settings `agent` and `login`. An empty `agent` is the built-in one. */
export interface AgentChoice {
  readonly agent: string;
  readonly login: boolean;
}

/** The setting's other spelling of the built-in agent. */
const BUILT_IN = "anthropic";
const OWN_TITLES = new Map([
  ["", "Built-in agent"],
  ["replay", "Replay"],
]);

export function choiceOf(agent: string, login: boolean): AgentChoice {
  return { agent: agent === BUILT_IN ? "" : agent, login };
}

export function titleOf({ agent, login }: AgentChoice, clients: readonly AgentClient[]): string {
  const title = OWN_TITLES.get(agent) ?? clients.find((c) => c.agent === agent)?.title ?? agent;
  return login ? `${title} with your sign-in` : title;
}

export function keyOf(client: AgentClient | undefined): KeySlot | undefined {
  return KEY_SLOTS.find(({ provider }) => provider === client?.provider);
}

/** What to offer for a run that was refused. Those that can do without a key come first. */
export function alternatives(clients: readonly AgentClient[], current: AgentChoice): AgentClient[] {
  return clients
    .filter((c) => c.path && (c.agent !== current.agent || (c.signsIn && !current.login)))
    .sort((a, b) => Number(b.signsIn) - Number(a.signsIn));
}
