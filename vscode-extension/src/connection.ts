/** The window's one server: starting, restarting, and saying what is wrong when there is none. */

import * as vscode from "vscode";
import { LanguageClient, Middleware } from "vscode-languageclient/node";
import { storedKeys } from "./apiKey";
import { showImprovement } from "./improvement";
import { offer } from "./messages";
import { MORE, pickMore } from "./more";
import { isReport, linkTrial, showReport } from "./report";
import { Hints } from "./results/hints";
import { Problem, Program } from "./server/host";
import { Session, startSession } from "./session";
import { hostOf, installBundled, locate } from "./setup";

export type State = "idle" | "starting" | "running" | "missing" | "failed";

/** Any other server command counts as a run, so a new one is safe by default. */
const NEED_NO_TRUST = [
  "skilldesk.cancel",
  "skilldesk.diff",
  "skilldesk.open",
  "skilldesk.preview",
  "skilldesk.removeBom",
  "skilldesk.report",
  "skilldesk.trial",
  "skilldesk.useLf",
];

export class Connection {
  private readonly started = new vscode.EventEmitter<LanguageClient>();
  private readonly stopped = new vscode.EventEmitter<void>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidStart = this.started.event;
  readonly onDidStop = this.stopped.event;
  readonly onDidChangeState = this.changed.event;

  state: State = "idle";
  /** The `skilldesk` that was last started. */
  program: Program | undefined;
  private session: Session | undefined;
  /** Starts and stops take turns, so there are never two servers. */
  private queue = Promise.resolve();
  /** The newest offer to install, and the button that the user answered it with. */
  private offered: Promise<string | undefined> | undefined;

  private readonly hints = new Hints();
  private readonly middleware: Middleware = {
    executeCommand: async (command, args, next): Promise<unknown> => {
      if (command === MORE) return pickMore(this.client, args[0]);
      return NEED_NO_TRUST.includes(command) || this.mayRun()
        ? next(command, args)
        : undefined;
    },
    provideInlayHints: this.hints.provide,
    handleDiagnostics: (uri, diagnostics, next) => next(uri, diagnostics.map(linkTrial)),
    window: {
      showDocument: async (params, token, next) => {
        if (await showImprovement(this.client, params)) return { success: true };
        if (!isReport(params)) return next(params, token);
        await showReport(vscode.Uri.parse(params.uri));
        return { success: true };
      },
    },
  };

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {
    context.subscriptions.push(this.hints);
  }

  get client(): LanguageClient | undefined {
    return this.session?.client;
  }

  /** The client, once every start that is under way has ended. */
  async ready(): Promise<LanguageClient | undefined> {
    for (let awaited; awaited !== this.queue; ) await (awaited = this.queue);
    return this.client;
  }

  /** For a command that needs the server: tries again, and waits for an install that is accepted. */
  async require(): Promise<Program | undefined> {
    if (!(await this.ready())) await this.restart();
    if (this.state === "missing" && (await this.offered) !== "Install") return undefined;
    return this.client && this.program;
  }

  /** Says why not, without waiting for the message to be closed. */
  mayRun(): boolean {
    if (!vscode.workspace.isTrusted) {
      const message =
        "Evals do not run in Restricted Mode, because a run follows this folder's instructions and uses your API key.";
      void offer(vscode.window.showWarningMessage, message, {
        "Manage Workspace Trust": ["workbench.trust.manage"],
      });
    }
    return vscode.workspace.isTrusted;
  }

  /** Starts the server the first time it is wanted. After a failure only the user starts it again. */
  want(): void {
    if (this.state === "idle") void this.restart();
  }

  /** For a change in what the server was started with. */
  refresh(): void {
    if (this.state !== "idle") void this.restart();
  }

  restart(): Promise<void> {
    return this.launch(() => locate(this.context, this.log));
  }

  install(): Promise<void> {
    return this.launch(
      async () => (await installBundled(this.context, this.log)) && locate(this.context, this.log),
    );
  }

  stop(): Promise<void> {
    return (this.queue = this.queue.then(() => this.end()));
  }

  private launch(find: () => Promise<Program | undefined>): Promise<void> {
    this.enter("starting");
    return (this.queue = this.queue.then(async () => {
      this.enter("starting");
      await this.end();
      try {
        this.program = await find();
        if (this.program) await this.begin(this.program);
        else this.offerInstall();
      } catch (error) {
        this.fail((error as Error).message, error instanceof Problem ? error.setting : undefined);
      }
    }));
  }

  private async begin(program: Program): Promise<void> {
    const host = hostOf(this.context);
    const keys = host.trusted ? await storedKeys(this.context, this.log) : new Map<never, never>();
    const session = (this.session = await startSession(
      host,
      program,
      keys,
      this.log,
      this.middleware,
    ));
    void session.ended.then((reason) => {
      if (this.session !== session) return;
      void this.stop();
      this.fail(`The Skilldesk server stopped: ${reason}`);
    });
    this.enter("running");
    this.started.fire(session.client);
  }

  private async end(): Promise<void> {
    const session = this.session;
    if (!session) return;
    this.session = undefined;
    this.stopped.fire();
    await session.stop();
  }

  private offerInstall(): void {
    this.enter("missing");
    const trust = vscode.workspace.isTrusted
      ? ""
      : " A server inside this folder is not used in Restricted Mode.";
    const message = `Skilldesk needs its server. Install the bundled one in a private Python environment? This downloads its dependencies.${trust}`;
    this.offered = offer(vscode.window.showInformationMessage, message, {
      Install: ["skilldesk.installServer"],
      "Use My Own": ["workbench.action.openSettings", "skilldesk.serverPath"],
    });
  }

  private fail(message: string, setting?: string): void {
    this.enter("failed");
    this.log.error(message);
    void offer(vscode.window.showErrorMessage, message, {
      Restart: ["skilldesk.restart"],
      ...(setting
        ? { "Open Settings": ["workbench.action.openSettings", setting] }
        : { "Show Log": ["skilldesk.showLog"] }),
    });
  }

  private enter(state: State): void {
    this.state = state;
    this.changed.fire();
  }
}
