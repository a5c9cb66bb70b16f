/** New Skill: `skilldesk init` writes the files and judges the name. */

import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { Connection } from "./connection";
import { withHome } from "./server/host";
import { run } from "./server/run";
import { hostOf } from "./setup";

/** `clicked` is the folder whose context menu was used. */
export async function newSkill(
  context: vscode.ExtensionContext,
  connection: Connection,
  clicked?: unknown,
): Promise<void> {
  const program = await connection.require();
  if (!program) return;
  const parent = clicked instanceof vscode.Uri ? clicked : await chooseParent();
  if (!parent) return;

  const box = vscode.window.createInputBox();
  box.title = "New Skill";
  box.prompt = `Its name, which is also its folder in ${path.basename(parent.fsPath)}. A path works too.`;
  box.placeholder = "release-notes, or .claude/skills/release-notes";
  box.ignoreFocusOut = true;
  box.onDidChangeValue(() => (box.validationMessage = undefined));
  box.onDidHide(() => box.dispose());
  box.onDidAccept(async () => {
    if (box.busy || !box.value.trim()) return;
    const folder = path.resolve(parent.fsPath, withHome(box.value.trim(), os.homedir()));
    box.busy = true;
    try {
      await run(hostOf(context), { ...program, args: [...program.args, "init", "skill", folder] });
    } catch (error) {
      box.validationMessage = (error as Error).message.replace("skilldesk init", "Not created");
      box.busy = false;
      return;
    }
    box.hide();
    void vscode.commands.executeCommand("setContext", "skilldesk.madeSkill", true);
    for (const file of ["evals/evals.json", "SKILL.md"]) {
      await vscode.window.showTextDocument(vscode.Uri.file(path.join(folder, file)), {
        preview: false,
      });
    }
  });
  box.show();
}

async function chooseParent(): Promise<vscode.Uri | undefined> {
  const folders = (vscode.workspace.workspaceFolders ?? []).filter(
    ({ uri }) => uri.scheme === "file",
  );
  if (folders.length === 1) return folders[0]?.uri;
  const title = "Where should the skill go?";
  if (folders.length)
    return (await vscode.window.showWorkspaceFolderPick({ placeHolder: title }))?.uri;
  return (
    await vscode.window.showOpenDialog({ title, canSelectFolders: true, canSelectFiles: false })
  )?.[0];
}
