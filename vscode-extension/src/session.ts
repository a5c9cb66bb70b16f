/** One server process and the client that talks to it. */

import { spawn } from "node:child_process";
import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  LanguageClientOptions,
  Middleware,
  RevealOutputChannelOn,
  ShowMessageNotification,
} from "vscode-languageclient/node";
import { SCHEMES, SELECTED_GLOB, WEB_TASK_GLOB } from "./files";
import { showServerMessage } from "./messages";
import { environment, Host, Problem, Program, workingDirectory } from "./server/host";
import { StoredKeys, withKeys } from "./server/keys";
import { ending, lastLine } from "./server/run";
import { sendSettings, serverSettings } from "./setup";
import { shareUnsaved } from "./unsaved";

const START_SECONDS = 60;
/** Long enough for the server to end its runs and keep their finished trials. */
const STOP_MS = 10_000;

export interface Session {
  readonly client: LanguageClient;
  /** Resolves, with the reason, when the process ends. */
  readonly ended: Promise<string>;
  stop(): Promise<void>;
}

/** The library would show up to three messages for one failure, none with a remedy. */
class QuietClient extends LanguageClient {
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export async function startSession(
  host: Host,
  program: Program,
  keys: StoredKeys,
  log: vscode.LogOutputChannel,
  middleware: Middleware,
): Promise<Session> {
  const env = withKeys(environment(host), keys);
  log.info(`Starting ${program.command}`);
  const child = spawn(program.command, [...program.args, "lsp"], {
    cwd: workingDirectory(host),
    env,
    windowsHide: true,
  });
  let lastWords = "";
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    log.warn(text.trimEnd());
    lastWords = lastLine(text) || lastWords;
  });
  const ended = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("close", (code, signal) => resolve((!signal && lastWords) || ending(code, signal)));
  });

  const streams = () => Promise.resolve({ reader: child.stdout, writer: child.stdin });
  const client = new QuietClient("skilldesk", "Skilldesk", streams, clientOptions(log, middleware));
  client.onNotification(ShowMessageNotification.type, (message) =>
    showServerMessage(client, message),
  );
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<string>((resolve) => {
    timer = setTimeout(resolve, START_SECONDS * 1000, `no answer in ${START_SECONDS} seconds`);
  });
  const started = client
    .start()
    .then(() => sendSettings(client))
    .then(
      () => undefined,
      // The process's own last words say more than a closed connection does.
      (error: Error) => new Promise<string>((resolve) => setTimeout(resolve, 1000, error.message)),
    );
  const failure = await Promise.race([started, ended, silence]);
  clearTimeout(timer);
  if (failure !== undefined) {
    child.kill("SIGKILL");
    throw new Problem(`The Skilldesk server (${program.command}) did not start: ${failure}`);
  }

  const sharing = shareUnsaved(client);
  return {
    client,
    ended,
    async stop() {
      sharing.dispose();
      await client.dispose(STOP_MS).catch(() => undefined);
      const killer = setTimeout(() => child.kill("SIGKILL"), STOP_MS);
      void ended.then(() => clearTimeout(killer));
    },
  };
}

function clientOptions(
  log: vscode.LogOutputChannel,
  middleware: Middleware,
): LanguageClientOptions {
  return {
    documentSelector: SCHEMES.flatMap((scheme) =>
      [SELECTED_GLOB, WEB_TASK_GLOB].map((pattern) => ({ scheme, pattern })),
    ),
    // No `initializationOptions`: the server would fall back on them when a setting is cleared.
    outputChannel: log,
    revealOutputChannelOn: RevealOutputChannelOn.Never,
    initializationFailedHandler: () => false,
    errorHandler: {
      error: () => ({ action: ErrorAction.Continue, handled: true }),
      closed: () => ({ action: CloseAction.DoNotRestart, handled: true }),
    },
    middleware: { ...middleware, workspace: { configuration: () => [serverSettings()] } },
  };
}
