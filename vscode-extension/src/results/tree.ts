import { randomUUID } from "node:crypto";
import * as vscode from "vscode";
import type { Range } from "vscode-languageclient/node";
import type { Connection } from "../connection";
import * as protocol from "./protocol";

const QUIET_MS = 150;

export const HAS_ARMS = new vscode.TestTag("comparable");

export interface Suite {
  readonly uri: vscode.Uri;
  item: vscode.TestItem;
  /** The ids of the cases' items, where they differ from the server's. See `forget`. */
  readonly renewed: Map<string, string>;
  tests?: protocol.Tests;
  /** Once set, the suite is kept up to date. */
  loading?: Promise<void>;
}

export function rangeOf({ start, end }: Range): vscode.Range {
  return new vscode.Range(start.line, start.character, end.line, end.character);
}

/** The item that stands for one of a suite's cases. */
export function itemOf(suite: Suite, id: string): vscode.TestItem | undefined {
  return suite.tests?.whole ? suite.item : suite.item.children.get(suite.renewed.get(id) ?? id);
}

/** The server's suites as test items. A suite with no runs is read only once something needs it. */
export class Tree implements vscode.Disposable {
  private readonly suites = new Map<string, Suite>();
  private readonly timers = new Map<string, NodeJS.Timeout>();
  private readonly loaded = new vscode.EventEmitter<Suite>();
  readonly onDidLoad = this.loaded.event;

  constructor(
    private readonly controller: vscode.TestController,
    private readonly connection: Connection,
  ) {}

  all(): Suite[] {
    return [...this.suites.values()];
  }

  find(uri: vscode.Uri | string): Suite | undefined {
    // The server and the editor escape URIs differently.
    return this.suites.get((typeof uri === "string" ? vscode.Uri.parse(uri) : uri).toString());
  }

  /** The suite that holds an item, and the case, unless the item is a suite of cases. */
  locate(item: vscode.TestItem): { suite?: Suite; test?: protocol.Item } {
    if (!item.parent) {
      const suite = item.uri && this.find(item.uri);
      return { suite, test: suite?.tests?.whole ? suite.tests.children[0] : undefined };
    }
    const { suite, test } = this.locate(item.parent);
    return { suite, test: test ?? suite?.tests?.children.find(({ id }) => itemOf(suite, id)?.id === item.id) };
  }

  async list(): Promise<void> {
    const found = await this.connection.client
      ?.sendRequest(protocol.suites, {})
      .catch(() => undefined);
    if (!found) return;
    const gone = new Map(this.suites);
    for (const { uri: written, label, hasArms, ran } of found) {
      const uri = vscode.Uri.parse(written);
      if (gone.delete(uri.toString())) continue;
      const item = this.add(label, uri, hasArms ? [HAS_ARMS] : []);
      const suite = { uri, item, renewed: new Map<string, string>() };
      this.suites.set(uri.toString(), suite);
      if (ran) this.loadSoon(suite);
    }
    for (const [key, { item }] of gone) {
      this.suites.delete(key);
      this.controller.items.delete(item.id);
    }
    this.describe();
    this.loadVisible();
  }

  /** Take the verdict off one case, or the whole suite. VS Code keeps one for as long as its id. */
  forget(suite: Suite, id?: string): void {
    if (id === undefined) {
      const { id: old, label, tags } = suite.item;
      this.controller.items.delete(old);
      suite.item = this.add(label, suite.uri, tags);
    } else suite.renewed.set(id, randomUUID());
    this.draw(suite);
  }

  loadVisible(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      const suite = this.find(document.uri);
      if (suite && suite.tests?.version !== document.version) void this.load(suite);
    }
  }

  load(suite: Suite): Promise<void> {
    const read = async () => {
      const client = this.connection.client;
      if (!client) return;
      try {
        suite.tests = await client.sendRequest(protocol.tests, { uri: suite.uri.toString() });
        suite.item.error = undefined;
      } catch (error) {
        suite.item.error = `Could not read the cases: ${String(error)}`;
        return;
      }
      this.draw(suite);
      this.loaded.fire(suite);
    };
    return (suite.loading = (suite.loading ?? Promise.resolve()).then(read, read));
  }

  listSoon(): void {
    this.soon("", () => this.list());
  }

  loadSoon(suite: Suite): void {
    this.soon(suite.uri.toString(), () => this.load(suite));
  }

  dispose(): void {
    this.timers.forEach(clearTimeout);
    this.loaded.dispose();
  }

  private soon(key: string, work: () => Promise<void>): void {
    if (this.timers.has(key)) return;
    const start = () => {
      this.timers.delete(key);
      void work();
    };
    this.timers.set(key, setTimeout(start, QUIET_MS));
  }

  /** With an id of its own, or VS Code would restore its verdicts of an earlier window. */
  private add(label: string, uri: vscode.Uri, tags: readonly vscode.TestTag[]): vscode.TestItem {
    const item = this.controller.createTestItem(randomUUID(), label, uri);
    item.canResolveChildren = true;
    item.tags = tags;
    this.controller.items.add(item);
    return item;
  }

  private draw(suite: Suite): void {
    const { whole, children = [] } = suite.tests ?? {};
    this.fill(suite.item, whole ? children.flatMap((task) => task.children) : children, suite);
    this.describe();
  }

  private describe(): void {
    for (const namesakes of groupByLabel(this.all())) {
      for (const { item, uri, tests } of namesakes) {
        const place = namesakes.length > 1 && vscode.workspace.asRelativePath(uri);
        item.description = [place, tests?.description].filter(Boolean).join(" · ");
      }
    }
  }

  private fill(parent: vscode.TestItem, items: protocol.Item[], suite: Suite): void {
    const file = suite.uri;
    const children = items.map((data, index) => {
      // VS Code puts a Run button in the gutter beside every range. What cannot run by itself
      // gets our own mark there, and is found through its URI's fragment.
      const runs = data.selector !== undefined;
      const { line, character } = data.range.start;
      const place = data.uri ? vscode.Uri.parse(data.uri) : file;
      const uri = runs ? file : place.with({ fragment: `L${line + 1},${character + 1}` });
      const id = suite.renewed.get(data.id) ?? data.id;
      let item = parent.children.get(id);
      if (item?.uri?.toString() !== uri.toString()) {
        parent.children.delete(id);
        item = this.controller.createTestItem(id, data.label, uri);
      }
      item.label = data.label;
      item.tags = parent.tags;
      item.description = data.description;
      item.sortText = String(index).padStart(6, "0");
      item.range = runs ? rangeOf(data.range) : undefined;
      this.fill(item, data.children, suite);
      return item;
    });
    parent.children.replace(children);
  }
}

function groupByLabel(suites: Suite[]): Iterable<Suite[]> {
  const groups = new Map<string, Suite[]>();
  for (const suite of suites)
    groups.set(suite.item.label, [...(groups.get(suite.item.label) ?? []), suite]);
  return groups.values();
}
