import assert from "node:assert/strict";
import { test } from "node:test";
import { slotNamedIn, slotsInUse, withKeys } from "../src/server/keys";

void test("a key is passed only as its own variable", () => {
  const inherited = { ANTHROPIC_AUTH_TOKEN: "token", OPENAI_API_KEY: "old" };
  const stored = (variable: string) => new Map([[slotNamedIn(["offline", variable])!, "new"]]);
  assert.deepEqual(withKeys(inherited, stored("OPENAI_API_KEY")), {
    ANTHROPIC_AUTH_TOKEN: "token",
    OPENAI_API_KEY: "new",
  });
  assert.deepEqual(withKeys(inherited, stored("ANTHROPIC_API_KEY")), {
    ANTHROPIC_API_KEY: "new",
    OPENAI_API_KEY: "old",
  });
});

void test("the secret of earlier versions is still Anthropic's", () => {
  assert.equal(slotNamedIn(["ANTHROPIC_API_KEY"])?.secret, "apiKey");
  assert.equal(slotNamedIn(["base_url", "AWS_REGION"]), undefined);
});

void test("the settings say which keys to ask for", () => {
  const used = (settings: Record<string, string>) =>
    slotsInUse(
      (name) => settings[name] ?? "",
      (agent) => ({ codex: "openai", gemini: "gemini" })[agent],
    ).map(({ provider }) => provider);
  assert.deepEqual(used({}), ["anthropic"]);
  assert.deepEqual(used({ model: "openai/gpt-5" }), ["openai"]);
  assert.deepEqual(used({ model: "openai/gpt-5", baseUrl: "http://gateway" }), ["anthropic"]);
  assert.deepEqual(used({ provider: "bedrock", judgeProvider: "openai" }), ["openai", "bedrock"]);
  assert.equal(used({ provider: "vertex" }).length, 4);
  assert.deepEqual(used({ agent: "codex", judgeAgent: "gemini" }), ["openai", "gemini"]);
  assert.deepEqual(used({ agent: "pi", provider: "openai" }), ["openai"]);
});
