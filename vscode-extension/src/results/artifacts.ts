import { createHash } from "node:crypto";
import * as vscode from "vscode";
import type { Connection } from "../connection";
import * as protocol from "./protocol";
import type { Suite, Tree } from "./tree";

type Show = (found: protocol.Artifacts, name: string) => Thenable<unknown>;

const SIDE = "skilldesk-side";

const COMMANDS: Record<string, Show> = {
  "skilldesk.openReply": ({ reply }, name) =>
    open(reply, `Reply of ${name}`, `No reply is stored for ${name}.`),
  "skilldesk.openOutputs": ({ outputs }, name) =>
    open(outputs, `Outputs of ${name}`, `The run of ${name} left no files.`),
  "skilldesk.openTrace": ({ trace }, name) =>
    open(trace, `Trace of ${name}`, `No trace is stored for ${name}.`),
  "skilldesk.diffArms": diff,
};

/** Each command takes a test item, or else works on the case at the cursor. */
export function artifactCommands(connection: Connection, tree: Tree): vscode.Disposable[] {
  const commands = Object.entries(COMMANDS).map(([command, show]) =>
    vscode.commands.registerCommand(command, async (target?: vscode.TestItem | vscode.Uri) => {
      const client = await connection.ready();
      const chosen =
        client && (await choose(tree, target && "children" in target ? target : undefined));
      if (!chosen) return;
      const { suite, selector = "" } = chosen;
      const name = suite.tests?.whole ? suite.item.label : `${suite.item.label}, case ${selector}`;
      const found = await client.sendRequest(protocol.artifacts, {
        uri: suite.uri.toString(),
        selector,
      });
      if (found) await show(found, name);
      else tell(`There is no result for ${name} yet. Run it first.`);
    }),
  );
  return [
    ...commands,
    vscode.commands.registerCommand(
      "skilldesk.openTrial",
      (target: vscode.TestItem | { test: vscode.TestItem }) =>
        openTrial(tree, "test" in target ? target.test : target),
    ),
    vscode.workspace.registerTextDocumentContentProvider(SIDE, { provideTextDocumentContent }),
  ];
}

/** Of an assertion, a case or a whole suite. The server knows which trial shows it best. */
async function openTrial(tree: Tree, item: vscode.TestItem): Promise<void> {
  const { suite, test } = tree.locate(item);
  if (!suite) return;
  const index = suite.tests?.whole ? -1 : (test?.children ?? []).findIndex(({ id }) => id === item.id);
  await vscode.commands.executeCommand("skilldesk.trial", {
    uri: suite.uri.toString(),
    case: test?.selector,
    assertion: index < 0 ? undefined : index,
  });
}

async function choose(
  tree: Tree,
  item?: vscode.TestItem,
): Promise<{ suite: Suite; selector?: string } | undefined> {
  const editor = item ? undefined : vscode.window.activeTextEditor;
  if (!item) await tree.list();
  const here = item ? tree.locate(item).suite : editor && tree.find(editor.document.uri);
  const suites = here ? [here] : tree.all();
  await Promise.all(suites.map((suite) => tree.load(suite)));
  const line = editor?.selection.active.line ?? -1;
  const test = item
    ? tree.locate(item).test
    : here?.tests?.children.find(
        ({ range }) => here.tests?.whole || (range.start.line <= line && line <= range.end.line),
      );
  if (here && test) return { suite: here, selector: test.selector };
  const choices = suites.flatMap((suite) =>
    (suite.tests?.children ?? [])
      .filter(({ result }) => result)
      .map(({ label, description, selector }) => ({
        label,
        description,
        detail: suite.item.label,
        suite,
        selector,
      })),
  );
  if (!choices.length) tell("There are no results yet. Run a case first.");
  return pick(choices, "Choose a case");
}

async function pick<T extends vscode.QuickPickItem>(
  choices: T[],
  title: string,
): Promise<T | undefined> {
  return choices.length > 1
    ? vscode.window.showQuickPick(choices, { title, matchOnDescription: true })
    : choices[0];
}

async function open(files: protocol.Artifact[], title: string, whenEmpty: string): Promise<void> {
  if (!files.length) tell(whenEmpty);
  const file = await pick(files, title);
  if (file) await vscode.commands.executeCommand("vscode.open", vscode.Uri.parse(file.uri));
}

async function diff(found: protocol.Artifacts, name: string): Promise<void> {
  const choices = [...new Set(found.diff.map(({ between }) => between))].map((label) => ({ label }));
  if (!choices.length) tell(`The last run of ${name} has no other arm. Compare it first.`);
  const chosen = await pick(choices, `Arms of ${name}`);
  if (!chosen) return;
  const pairs = found.diff
    .filter(({ between }) => between === chosen.label)
    .map(({ label, left, right }) => [side(label, left), side(label, right)]);
  const title = `${name}: ${chosen.label}`;
  const [left, right] = pairs[0] ?? [];
  if (pairs.length === 1 && left && right)
    await vscode.commands.executeCommand("vscode.diff", left, right, title);
  else {
    const rows = pairs.map(([left, right]) => [right ?? left, left, right]);
    await vscode.commands.executeCommand("vscode.changes", title, rows);
  }
}

/** Both sides get one path: with their own, VS Code shows a rename and swaps the captions. */
function side(label: string, uri: string | null): vscode.Uri | undefined {
  return uri ? vscode.Uri.from({ scheme: SIDE, path: `/${label}`, query: uri }) : undefined;
}

async function provideTextDocumentContent({ query }: vscode.Uri): Promise<string> {
  const bytes = await vscode.workspace.fs.readFile(vscode.Uri.parse(query));
  if (!bytes.includes(0)) return new TextDecoder().decode(bytes);
  return `Binary file, ${bytes.length} bytes, SHA-256 ${createHash("sha256").update(bytes).digest("hex")}\n`;
}

function tell(message: string): void {
  // A notification would turn `[text](command:...)` in a case's id into a link.
  void vscode.window.showInformationMessage(message.replaceAll("](", "] ("));
}
