import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Connection } from "../connection";
import * as protocol from "./protocol";
import { terminalLines } from "./text";
import { itemOf, rangeOf, type Suite, type Tree } from "./tree";

type Placed = [protocol.Item, vscode.TestItem];

/** One of the server's runs, while it is under way. */
interface Live {
  readonly run: vscode.TestRun;
  readonly suite: Suite;
  /** The cases that have no new result yet, each with the id of its old one. */
  readonly waiting: Map<string, string | undefined>;
  readonly settled: Placed[];
  readonly cancelling: vscode.Disposable;
  /** Until a trial starts, the run may yet be refused, and so leaves the items as they are. */
  begun: boolean;
}

const WORST_FIRST = ["errored", "failed", "passed"] as const;

/** Shows runs and stored results in the Test Explorer, wherever they were started. */
export class Runs {
  private readonly live = new Map<string, Live>();
  private readonly ours = new Set<string>();
  /** What VS Code has been told of each case, and of each suite. */
  private readonly shown = new WeakMap<vscode.TestItem, string>();
  private events = Promise.resolve();

  constructor(
    private readonly controller: vscode.TestController,
    private readonly connection: Connection,
    private readonly tree: Tree,
  ) {}

  /** Suites run one after another, so that the limit on concurrent trials holds. */
  async start(command: string, request: vscode.TestRunRequest): Promise<void> {
    const client = this.connection.mayRun() ? await this.connection.ready() : undefined;
    if (!client) return;
    const run = this.controller.createTestRun(request, request.profile?.label);
    try {
      for (const [suite, tests] of await this.selected(request)) {
        if (run.token.isCancellationRequested) break;
        const id = randomUUID();
        const whole = tests.length === suite.tests?.children.length;
        const selectors = whole ? [] : tests.flatMap(({ selector }) => selector ?? []);
        this.ours.add(id);
        this.follow(id, run, suite, tests);
        await client
          .sendRequest(protocol.runTests, {
            run: id,
            uri: suite.uri.toString(),
            selectors,
            command,
          })
          .catch((reason) => this.output(id, String(reason), null));
        await this.inOrder(() => this.finish(id));
      }
    } finally {
      run.end();
    }
  }

  started(id: string, title: string, uri: string, selectors: string[]): void {
    if (this.ours.has(id)) return;
    // What the suite held before: by the time it is read again, a quick run may have ended.
    const before = this.tree.find(uri)?.tests;
    void this.inOrder(async () => {
      if (!this.tree.find(uri)) await this.tree.list();
      const suite = this.tree.find(uri);
      if (!suite) return;
      await this.tree.load(suite);
      const old = new Map(before?.children.map((test) => [test.id, test.result]));
      const tests = (suite.tests?.children ?? [])
        .filter(({ selector = "" }) => !selectors.length || selectors.includes(selector))
        .map((test) => (before ? { ...test, result: old.get(test.id) } : test));
      const request = new vscode.TestRunRequest(tests.flatMap(({ id }) => itemOf(suite, id) ?? []));
      this.follow(id, this.controller.createTestRun(request, title, false), suite, tests);
    });
  }

  output(id: string, text: string, selector: string | null): void {
    void this.inOrder(() => {
      const live = this.live.get(id);
      if (!live) return;
      const test = live.suite.tests?.children.find((test) => test.selector === selector);
      const item = test && itemOf(live.suite, test.id);
      if (item && !live.begun) this.begin(live);
      if (item && live.waiting.has(test.id)) live.run.started(item);
      live.run.appendOutput(terminalLines(text), undefined, item);
    });
  }

  ended(id: string, text: string): void {
    this.output(id, text, null);
    if (!this.ours.has(id)) void this.inOrder(() => this.finish(id));
  }

  serverStopped(): void {
    void this.inOrder(async () => {
      for (const [id, { run }] of [...this.live]) {
        run.appendOutput(terminalLines("The language server stopped during the run"));
        await this.finish(id);
      }
    });
  }

  /** Bring VS Code's record of a suite in line with the server's. */
  show(suite: Suite): void {
    const lives = [...this.live.values()].filter((live) => live.suite === suite);
    for (const live of lives.filter(({ begun }) => begun))
      this.settle(live, ({ id, result, running }) => {
        const isNew = result && !result.partial && result.id !== live.waiting.get(id);
        return isNew || !running;
      });
    const tests = suite.tests?.children ?? [];
    if (!lives.length && !tests.some(({ result }) => result)) {
      if (this.shown.has(suite.item)) this.tree.forget(suite);
      return;
    }
    const resting = placed(suite).filter(
      ([{ id }]) => !lives.some(({ waiting }) => waiting.has(id)),
    );
    const results = resting.filter(([{ result }]) => result);
    for (const [{ id, result }, item] of resting)
      if (!result && !suite.tests?.whole && this.shown.has(item)) this.tree.forget(suite, id);
    if (
      results.some(([test, item]) => this.shown.get(item) !== verdicts(test)) ||
      (!lives.length && !suite.tests?.whole && this.shown.get(suite.item) !== stateOf(suite))
    ) {
      const request = new vscode.TestRunRequest([suite.item]);
      const run = this.controller.createTestRun(
        request,
        `Stored results of ${suite.item.label}`,
        false,
      );
      for (const [test, item] of results) {
        run.appendOutput(terminalLines(`${test.label}: ${test.description}`), undefined, item);
        this.report(run, item, test);
      }
      this.sumUp(run, suite, results);
      run.end();
    }
    const outdated = results.flatMap(([test, item]) => outdatedIn(item, test));
    const isAll = !lives.length && results.every(([, item]) => outdated.includes(item));
    if (outdated.length) this.controller.invalidateTestResults(isAll ? suite.item : outdated);
  }

  private begin(live: Live): void {
    live.begun = true;
    for (const [{ id }, item] of placed(live.suite)) {
      if (!live.waiting.has(id)) continue;
      live.run.enqueued(item);
      this.shown.set(item, "queued").set(live.suite.item, "queued");
    }
  }

  /** Give the cases that are over what the server has for them, even if this run added nothing. */
  private settle(live: Live, isOver: (test: protocol.Item) => boolean): void {
    for (const [test, item] of placed(live.suite)) {
      if (!live.waiting.has(test.id) || !isOver(test)) continue;
      live.waiting.delete(test.id);
      if (!test.result) live.run.skipped(item);
      else live.settled.push([test, item]);
      this.report(live.run, item, test);
    }
  }

  private report(run: vscode.TestRun, item: vscode.TestItem, test: protocol.Item): void {
    report(run, item, test);
    this.shown.set(item, verdicts(test));
  }

  /** VS Code gives a suite the state of its newest run, though that may have held only one case. */
  private sumUp(run: vscode.TestRun, suite: Suite, reported: Placed[]): void {
    if (suite.tests?.whole) return;
    const state = stateOf(suite);
    this.shown.set(suite.item, state);
    if (state === "skipped" || reported.some(([{ result }]) => result?.state === state)) return;
    const message = new vscode.TestMessage(suite.tests?.description ?? "");
    if (state === "passed") run.passed(suite.item);
    else run[state](suite.item, message);
  }

  private inOrder(step: () => void | Promise<void>): Promise<void> {
    return (this.events = this.events.then(step, step));
  }

  private async selected(request: vscode.TestRunRequest): Promise<Map<Suite, protocol.Item[]>> {
    const included = request.include ?? this.tree.all().map(({ item }) => item);
    const suites = new Set(included.flatMap((item) => this.tree.locate(item).suite ?? []));
    await Promise.all([...suites].map((suite) => this.tree.load(suite)));
    // An assertion or a verifier's test cannot run alone, so it stands for its case or task.
    const wanted = new Set(
      included.map((item) => {
        const { suite, test } = this.tree.locate(item);
        return suite && test ? itemOf(suite, test.id) : item;
      }),
    );
    const excluded = new Set(request.exclude);
    const chosen = new Map<Suite, protocol.Item[]>();
    const tag = request.profile?.tag;
    for (const suite of suites) {
      if (tag && !suite.item.tags.some(({ id }) => id === tag.id)) continue;
      const tests = (suite.tests?.children ?? []).filter(({ id }) => {
        const item = itemOf(suite, id);
        return (
          item &&
          !excluded.has(item) &&
          (wanted.has(item) || (wanted.has(suite.item) && !excluded.has(suite.item)))
        );
      });
      if (tests.length) chosen.set(suite, tests);
    }
    return chosen;
  }

  private follow(id: string, run: vscode.TestRun, suite: Suite, tests: protocol.Item[]): void {
    const cancelling = run.token.onCancellationRequested(() => {
      this.connection.client?.sendRequest(protocol.cancelRun, { run: id }).catch(() => undefined);
    });
    this.live.set(id, {
      run,
      suite,
      cancelling,
      waiting: new Map(tests.map(({ id, result }) => [id, result?.id])),
      settled: [],
      begun: false,
    });
  }

  /** A run's own failure is no verdict on a case: the server says it once, in a message. */
  private async finish(id: string): Promise<void> {
    const live = this.live.get(id);
    if (!live) return;
    const { run, suite } = live;
    await this.tree.load(suite);
    this.live.delete(id);
    live.cancelling.dispose();
    if (live.begun) {
      this.settle(live, () => true);
      this.sumUp(run, suite, live.settled);
    }
    if (!this.ours.delete(id)) run.end();
    this.show(suite);
  }
}

function placed(suite: Suite): Placed[] {
  return (suite.tests?.children ?? []).flatMap((test): Placed[] => {
    const item = itemOf(suite, test.id);
    return item ? [[test, item]] : [];
  });
}

function verdicts({ id, result, children }: protocol.Item): string {
  return JSON.stringify([id, result, children.filter((child) => child.result).map(verdicts)]);
}

/** That of its worst case. The passes of a run that was cut short do not make it a pass. */
function stateOf({ tests }: Suite): protocol.State {
  const worst = WORST_FIRST.find((state) => tests?.children.some((t) => t.result?.state === state));
  return worst === "passed" && tests?.cutShort ? "errored" : (worst ?? "skipped");
}

/** VS Code dims these, and all below them. */
function outdatedIn(item: vscode.TestItem | undefined, test: protocol.Item): vscode.TestItem[] {
  if (!item) return [];
  if (test.result?.stale || test.result?.older) return [item];
  return test.children.flatMap((child) => outdatedIn(item.children.get(child.id), child));
}

function report(run: vscode.TestRun, item: vscode.TestItem, test: protocol.Item): void {
  for (const child of test.children) {
    const childItem = item.children.get(child.id);
    if (childItem) report(run, childItem, child);
  }
  if (!test.result) return;
  const { state, soft, message, milliseconds } = test.result;
  // A string is never read as Markdown. Located in the suite, it would be drawn over the inlay hint.
  const messages = message ? [new vscode.TestMessage(message)] : [];
  for (const each of messages) {
    each.contextValue = "skilldesk"; // For the button that opens its trial.
    if (test.uri)
      each.location = new vscode.Location(vscode.Uri.parse(test.uri), rangeOf(test.range));
  }
  // VS Code would fail the case along with a soft miss.
  if (state === "skipped" || soft) run.skipped(item);
  else if (state === "passed") run.passed(item, milliseconds);
  else run[state](item, messages, milliseconds);
}
