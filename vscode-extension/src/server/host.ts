/** Which programs may be started, where, and with what environment. */

import * as fs from "node:fs";
import * as path from "node:path";

export interface Host {
  readonly env: NodeJS.ProcessEnv;
  readonly folders: readonly string[];
  readonly trusted: boolean;
  /** The extension's own folder for files that it makes. */
  readonly storage: string;
}

export interface Program {
  readonly command: string;
  readonly args: readonly string[];
}

/** A failure whose message is written for the user. `setting` is the one that would mend it. */
export class Problem extends Error {
  readonly setting: string | undefined;

  constructor(message: string, setting?: string) {
    super(message);
    this.setting = setting;
  }
}

export const WINDOWS = process.platform === "win32";

/** Variables that say where code is loaded from. */
const SEARCH_PATHS =
  /^(PATH|PYTHON(PATH|HOME|USERBASE|PYCACHEPREFIX)|VIRTUAL_ENV|(DY)?LD_\w*(PATH|PRELOAD|LIBRARIES))$/i;

export function inVenv(venv: string, name: string): string {
  return WINDOWS ? path.join(venv, "Scripts", `${name}.exe`) : path.join(venv, "bin", name);
}

export function isProgram(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** False for a program that is, links to or is interpreted by a file of an untrusted workspace. */
export function mayStart(host: Host, file: string): boolean {
  return host.trusted || [file, ...interpreter(file)].every((part) => isOutside(host, part));
}

export function environment(host: Host): NodeJS.ProcessEnv {
  const env: NodeJS.ProcessEnv = { ...host.env, PWD: workingDirectory(host) };
  if (host.trusted) return env;
  for (const name of Object.keys(env).filter((key) => SEARCH_PATHS.test(key))) {
    const kept = entries(env[name]).filter((entry) => isOutside(host, entry));
    if (kept.length) env[name] = kept.join(path.delimiter);
    else delete env[name];
  }
  return env;
}

/** Python and version managers' shims take code and settings from the working directory. */
export function workingDirectory(host: Host): string {
  return (host.trusted && host.folders.find((folder) => fs.existsSync(folder))) || host.storage;
}

/** Every program of this name on PATH that may be started, first to last. */
export function onPath(host: Host, name: string): string[] {
  const variable = Object.keys(host.env).find(
    (key) => (WINDOWS ? key.toUpperCase() : key) === "PATH",
  );
  const file = WINDOWS && !path.extname(name).match(/^\.exe$/i) ? `${name}.exe` : name;
  return entries(variable && host.env[variable])
    .map((folder) => path.join(folder, file))
    .filter((candidate) => isProgram(candidate) && mayStart(host, candidate));
}

/** No shell stands between the editor and us to expand a `~`. */
export function withHome(written: string, home: string): string {
  return written.replace(/^~(?=[/\\]|$)/, () => home);
}

/** The program that a setting names: by a name on PATH, or a path from `~` or a workspace folder. */
export function fromSetting(host: Host, setting: string, value: string): string | undefined {
  const home = host.env.HOME ?? host.env.USERPROFILE ?? "~";
  const given = withHome(value, home).replace(/^\$\{workspaceFolder\}/, ".");
  const relative = !path.isAbsolute(given);
  const found =
    relative && given === path.basename(given)
      ? onPath({ ...host, trusted: true }, given)
      : (relative ? host.folders : [""]).map((base) => path.resolve(base, given)).filter(isProgram);
  if (!found.length) {
    throw new Problem(
      `The setting skilldesk.${setting} names "${value}", which is not a program. Correct it or clear it.`,
      `skilldesk.${setting}`,
    );
  }
  return found.find((file) => mayStart(host, file));
}

function entries(list: string | undefined): string[] {
  return (list ?? "").split(path.delimiter).filter((entry) => path.isAbsolute(entry));
}

function isOutside(host: Host, file: string): boolean {
  const under = (spelling: string, folder: string) =>
    spellings(folder).some((root) => {
      const rest = path.relative(root, spelling);
      return rest.split(path.sep)[0] !== ".." && !path.isAbsolute(rest);
    });
  // The storage stays ours even when the open folder is the home that holds it.
  return spellings(file).every(
    (spelling) =>
      under(spelling, host.storage) || !host.folders.some((folder) => under(spelling, folder)),
  );
}

/** As written, with its folder's links followed, and with all links followed. */
function spellings(file: string): string[] {
  return [file, path.join(real(path.dirname(file)), path.basename(file)), real(file)];
}

function real(file: string): string {
  try {
    return fs.realpathSync.native(file);
  } catch {
    return file;
  }
}

/** From a `#!` line, or from the second line that pip writes when the path is long or has spaces. */
function interpreter(file: string): string[] {
  const head = Buffer.alloc(4096);
  try {
    const descriptor = fs.openSync(file, "r");
    fs.readSync(descriptor, head);
    fs.closeSync(descriptor);
  } catch {
    return [];
  }
  const match = /^#!\s*(\S+).*\n(?:'''exec' (?:"(.+?)"|'(.+?)'|(\S+)) )?/.exec(head.toString());
  return match?.slice(1).filter(Boolean) ?? [];
}
