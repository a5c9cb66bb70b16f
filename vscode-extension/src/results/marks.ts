import * as vscode from "vscode";
import { fenced } from "./text";
import { rangeOf, type Tree } from "./tree";

// Where a line has several results, the first of these is shown.
const KINDS = ["stale", "failed", "errored", "passed", "skipped"] as const;

/** Each assertion's verdict in the gutter, and its evidence on hover. */
export class Marks implements vscode.Disposable {
  private readonly icons;
  private readonly hovers = vscode.window.createTextEditorDecorationType({
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });

  constructor(
    root: vscode.Uri,
    private readonly tree: Tree,
  ) {
    this.icons = KINDS.map((kind) => {
      const icon = (theme: string) => ({
        gutterIconPath: vscode.Uri.joinPath(root, "media", "results", `${kind}-${theme}.svg`),
      });
      return {
        kind,
        type: vscode.window.createTextEditorDecorationType({
          light: icon("light"),
          dark: icon("dark"),
        }),
      };
    });
  }

  draw(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const tests = this.tree.find(editor.document.uri)?.tests;
      // Until the server catches up, the editor moves the old marks along with the text.
      if (tests?.version !== editor.document.version || tests.whole) continue;
      const results = tests.children
        .flatMap(({ children }) => children)
        .flatMap(({ range, result }) => (result ? [{ range: rangeOf(range), ...result }] : []));
      // The first line of a case has VS Code's own mark.
      const taken = new Set(tests.children.map(({ range }) => range.start.line));
      for (const { kind, type } of this.icons) {
        const places = [];
        for (const { range, state, stale, older } of results) {
          if ((stale || older ? "stale" : state) !== kind || taken.has(range.start.line)) continue;
          taken.add(range.start.line);
          places.push(new vscode.Range(range.start, range.start));
        }
        editor.setDecorations(type, places);
      }
      const hovers = results.map(({ range, evidence = "" }) => ({
        range,
        hoverMessage: new vscode.MarkdownString(fenced(evidence)),
      }));
      editor.setDecorations(this.hovers, hovers);
    }
  }

  dispose(): void {
    for (const { type } of this.icons) type.dispose();
    this.hovers.dispose();
  }
}
