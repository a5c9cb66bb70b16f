/** Each provider's API key: where it is stored, and the one variable that it is passed as. */

export interface KeySlot {
  readonly provider: string;
  readonly label: string;
  readonly secret: string;
  readonly variable: string;
  /** An inherited credential that would be sent along with the stored key. */
  readonly replaces?: string;
}

/** Vertex AI has no key: it takes Google Cloud's own credentials. */
export const KEY_SLOTS: readonly KeySlot[] = [
  {
    provider: "anthropic",
    label: "Anthropic",
    secret: "apiKey",
    variable: "ANTHROPIC_API_KEY",
    replaces: "ANTHROPIC_AUTH_TOKEN",
  },
  { provider: "openai", label: "OpenAI", secret: "apiKey.openai", variable: "OPENAI_API_KEY" },
  {
    provider: "bedrock",
    label: "Bedrock",
    secret: "apiKey.bedrock",
    variable: "AWS_BEARER_TOKEN_BEDROCK",
  },
  { provider: "gemini", label: "Gemini", secret: "apiKey.gemini", variable: "GEMINI_API_KEY" },
];

export type StoredKeys = ReadonlyMap<KeySlot, string>;

export function withKeys(inherited: NodeJS.ProcessEnv, keys: StoredKeys): NodeJS.ProcessEnv {
  const env = { ...inherited };
  for (const [{ variable, replaces }, key] of keys) {
    env[variable] = key;
    if (replaces) delete env[replaces];
  }
  return env;
}

/** The key that an error's remedy names. */
export function slotNamedIn(remedy: readonly unknown[]): KeySlot | undefined {
  return KEY_SLOTS.find(({ variable }) => remedy.includes(variable));
}

/** The keys that runs with these settings need. All of them, if that would be none. */
export function slotsInUse(
  setting: (name: string) => string,
  providerOfClient: (agent: string) => string | null | undefined,
): readonly KeySlot[] {
  const providerOf = (client: string, model: string, provider: string, url: string) =>
    providerOfClient(setting(client)) ||
    setting(provider) ||
    (setting(url) ? undefined : /^(anthropic|openai)\//.exec(setting(model))?.[1]);
  const used = [
    providerOf("agent", "model", "provider", "baseUrl") ?? "anthropic",
    providerOf("judgeAgent", "judgeModel", "judgeProvider", "judgeBaseUrl"),
  ];
  const slots = KEY_SLOTS.filter(({ provider }) => used.includes(provider));
  return slots.length ? slots : KEY_SLOTS;
}
