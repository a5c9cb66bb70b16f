/** Colours the server's inlay hints by verdict, and makes each a link to its trial. */

import * as vscode from "vscode";
import type { Command, Middleware } from "vscode-languageclient/node";

/** What the server sends with each hint. */
interface Verdict {
  status: "passed" | "failed" | "ungraded" | "skipped";
  /** Why it is not fresh, such as `stale` or `partial`. */
  caveats: string[];
  open: Command;
}

/** And with the hint of a section. */
interface Worth {
  worth: "helps" | "hurts" | "unclear" | "stale";
}

interface Tint {
  type: vscode.TextEditorDecorationType;
  range: vscode.Range;
  at: vscode.Position;
}

const style = (colour: string, fontStyle?: string) =>
  vscode.window.createTextEditorDecorationType({
    color: new vscode.ThemeColor(`skilldesk.${colour}`),
    fontStyle,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });

/** VS Code has one colour for all hints, but a hint inside a decoration takes that one's. */
export class Hints implements vscode.Disposable {
  private readonly types = {
    passed: style("passed"),
    failed: style("failed"),
    ungraded: style("unknown"),
    skipped: style("outdated"),
    failedSoFar: style("failed", "italic"),
    undecided: style("unknown", "italic"),
    outdated: style("outdated", "italic"),
  };
  private readonly worths: Partial<Record<Worth["worth"], vscode.TextEditorDecorationType>> = {
    helps: this.types.passed,
    hurts: this.types.failed,
  };
  private readonly known = new WeakMap<vscode.TextDocument, { version: number; tints: Tint[] }>();

  readonly provide: Middleware["provideInlayHints"] = async (document, range, token, next) => {
    const version = document.version;
    const hints = await next(document, range, token);
    if (!hints || token.isCancellationRequested || version !== document.version) return hints;
    // VS Code asks for one visible stretch at a time.
    const before = this.known.get(document);
    const tints = before?.version === version ? before.tints.filter((t) => !range.contains(t.at)) : [];
    for (const hint of hints) {
      const verdict = (hint as { data?: Verdict | Worth }).data;
      if (!verdict || typeof hint.label !== "string") continue;
      const at = hint.position;
      if ("worth" in verdict) {
        // A hint at the end of a line can be coloured only along with its heading.
        const type = this.worths[verdict.worth];
        if (type && at.character && !tints.some((tint) => tint.at.line === at.line))
          tints.push({ type, at, range: document.lineAt(at.line).rangeIncludingLineBreak });
        continue;
      }
      tints.push({ type: this.typeOf(verdict), at, range: enclose(document, hint) });
      const { title, command, arguments: args } = verdict.open;
      if (typeof hint.tooltip === "string") hint.tooltip = linked(hint.tooltip, verdict.open);
      hint.label = [{ value: hint.label, command: { title, command, arguments: args } }];
    }
    this.known.set(document, { version, tints });
    for (const editor of vscode.window.visibleTextEditors) {
      if (editor.document !== document) continue;
      for (const type of Object.values(this.types))
        editor.setDecorations(
          type,
          tints.filter((tint) => tint.type === type),
        );
    }
    return hints;
  };

  private typeOf({ status, caveats }: Verdict): vscode.TextEditorDecorationType {
    if (caveats.some((word) => word !== "partial")) return this.types.outdated;
    if (!caveats.length) return this.types[status];
    // A trial that is still missing can undo a pass, but not a failure.
    return status === "failed" ? this.types.failedSoFar : this.types.undecided;
  }

  dispose(): void {
    for (const type of Object.values(this.types)) type.dispose();
  }
}

/** The evidence stays text. VS Code's own link under it is titled only "Execute Command". */
function linked(evidence: string, open: Command): vscode.MarkdownString {
  const query = encodeURIComponent(JSON.stringify(open.arguments));
  // `appendText` makes every space unbreakable, so lines would wrap inside words.
  const text = new vscode.MarkdownString().appendText(evidence).value.replaceAll("&nbsp;", " ");
  const tooltip = new vscode.MarkdownString(
    `[${open.title}](<command:${open.command}?${query}>)\n\n${text}`,
  );
  tooltip.isTrusted = { enabledCommands: [open.command] };
  return tooltip;
}

/** A character on each side of the hint. It moves into the indentation, so that both are blank. */
function enclose(document: vscode.TextDocument, hint: vscode.InlayHint): vscode.Range {
  const { line, character } = hint.position;
  if (character > 1 && !document.lineAt(line).text.slice(0, character).trim()) {
    hint.position = hint.position.translate(0, -1);
    hint.paddingRight = false;
  }
  const start = document.positionAt(document.offsetAt(hint.position) - 1);
  return new vscode.Range(start, hint.position.translate(0, 1));
}
