import assert from "node:assert/strict";
import { test } from "node:test";
import { AgentClient, alternatives, choiceOf, titleOf } from "../src/server/clients";

function client(agent: string, signsIn: boolean, path: string | null): AgentClient {
  return { agent, title: agent.toUpperCase(), path, provider: null, signsIn };
}

const CLIENTS = [
  client("pi", false, "/bin/pi"),
  client("claude-code", true, null),
  client("codex", true, "/bin/codex"),
];

void test("a refusal offers the installed clients that would change something", () => {
  const offered = (agent: string, login: boolean) =>
    alternatives(CLIENTS, { agent, login }).map((each) => each.agent);
  assert.deepEqual(offered("", false), ["codex", "pi"]);
  assert.deepEqual(offered("pi", false), ["codex"]);
  assert.deepEqual(offered("codex", false), ["codex", "pi"]);
  assert.deepEqual(offered("codex", true), ["pi"]);
});

void test("every value of the setting has a title", () => {
  const title = (agent: string, login = false) => titleOf(choiceOf(agent, login), CLIENTS);
  assert.deepEqual(
    [title(""), title("anthropic"), title("codex", true), title("mine:agent")],
    ["Built-in agent", "Built-in agent", "CODEX with your sign-in", "mine:agent"],
  );
});
