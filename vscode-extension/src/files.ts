/** Which files the server hears about. They are known by name, never by language id. */

import { existsSync } from "node:fs";
import * as path from "node:path";

/** A test keeps these equal to the server's list and to the activation event. */
export const FILE_NAMES = [
  "SKILL.md",
  "skill.md",
  "evals.json",
  "task.toml",
  "skilldesk.toml",
  "trigger-evals.json",
  "trigger-eval.json",
  "trigger-queries.json",
  "trigger-cases.json",
  "trigger-eval-set.json",
  "description-evals.json",
  "eval_queries.json",
  "train_queries.json",
  "validation_queries.json",
];
export const FILE_GLOB = `**/{${FILE_NAMES.join(",")}}`;

/** A note may be called task.md too, so these files beside it are what starts a server. */
const BENCHFLOW_SCRIPTS = ["verifier/test.sh", "verifier/verifier.md", "oracle/solve.sh"];
export const BENCHFLOW_GLOB = `**/{${BENCHFLOW_SCRIPTS.join(",")}}`;

/** Names that many tools use, so they start no server. One that runs tells by the content. */
export const SHARED_NAMES = ["results.json", "triggers.json"];
/** Likewise, but the server tells by their place in a plugin, a skill or a task. */
const PLACED_NAMES = ["plugin.json", "hooks.json", ".mcp.json", "openai.yaml", "task.md"];
const SELECTED_NAMES = [...FILE_NAMES, ...SHARED_NAMES, ...PLACED_NAMES];
export const SELECTED_GLOB = `**/{${SELECTED_NAMES.join(",")}}`;

/** Web tasks are known by their site's folder, and then by their content. */
export const WEB_TASK_GLOB =
  "**/{gitlab,magento,admin,shopping_admin,wordpress,wp}/{v1,v2,tasks}.json";
const WEB_TASK = /\/(gitlab|magento|(shopping_)?admin|wordpress|wp)\/(v1|v2|tasks)\.json$/;

/** Not `git`: an old revision in a diff would add its mistakes to the Problems view. */
export const SCHEMES = ["file", "untitled", "vscode-vfs"];

const ROOT_FILES = [
  "SKILL.md",
  "task.toml",
  "evals/evals.json",
  ".claude-plugin/plugin.json",
  ".codex-plugin/plugin.json",
];
/** Meant as a skill, though no SKILL.md is near: `.claude/skills/pdf.md`, `skills/pdf/Skill.md`. */
const STRAY = /\/\.\w+\/(\w+\/)?skills\/([^/]+\/)?[^/]+\.md$|\/skills\/[^/]+\/skills?\.md$/i;
/** A test keeps this equal to the server's list. */
const SCRIPT =
  /\.(py|sh|bash|zsh|ksh|fish|ps1|psm1|bat|cmd|js|cjs|mjs|ts|cts|mts|rb|pl|php|lua|r|go|rs|swift|java|kts|cs)$/i;
const CHECKED = /(\.(md|markdown)|\/(openai\.yaml|(plugin|hooks|\.mcp)\.json))$/i;

export function isOurs(uri: { scheme: string; path: string }): boolean {
  return SCHEMES.includes(uri.scheme) && FILE_NAMES.includes(path.posix.basename(uri.path));
}

/** Whether it is a task.md with a task's folders beside it. */
export function isTaskDocument(file: string): boolean {
  const has = (name: string) => existsSync(path.join(path.dirname(file), name));
  return path.basename(file) === "task.md" && ["environment", ...BENCHFLOW_SCRIPTS].some(has);
}

/** Other tools use these names, so it must also have a key of SkillShift's. */
export function holdsWebTasks(document: { uri: { path: string }; getText(): string }): boolean {
  return WEB_TASK.test(document.uri.path) && /"(eval_types|start_url)"/.test(document.getText());
}

/** A SKILL.md, its evals or its trigger file. */
export function belongsToSkill(uri: { scheme: string; path: string }): boolean {
  const name = path.posix.basename(uri.path);
  return name === "triggers.json" || (isOurs(uri) && !name.endsWith(".toml"));
}

export function isSelected(uri: { path: string }): boolean {
  return SELECTED_NAMES.includes(path.posix.basename(uri.path)) || WEB_TASK.test(uri.path);
}

/** Whether a rename may edit it: a README or a manifest can lead into a skill from outside. */
export function mayLinkToSkill(file: string): boolean {
  return /\.(md|markdown|mdx|json)$/i.test(file);
}

/** Whether it is a kind of file that is checked if it lies in a skill or a plugin. */
export function mayBeChecked(document: {
  uri: { scheme: string; path: string };
  lineAt(line: number): { text: string };
}): boolean {
  const { scheme, path } = document.uri;
  const isKnown = CHECKED.test(path) || SCRIPT.test(path);
  return scheme === "file" && (isKnown || document.lineAt(0).text.startsWith("#!"));
}

/** Whether a script, reference or fixture lies in a skill, a plugin or a task, at any depth. */
export function isInSkill(file: string): boolean {
  const folder = path.dirname(file);
  if (folder === file) return false;
  if (STRAY.test(file.split(path.sep).join("/"))) return true;
  const task = path.join(folder, "task.md");
  if (existsSync(task) && isTaskDocument(task)) return true;
  return ROOT_FILES.some((name) => existsSync(path.join(folder, name))) || isInSkill(folder);
}
