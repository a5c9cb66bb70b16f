/**
 * The bundled wheel, in a venv of its own.
 *
 * A venv cannot be moved into place, so each attempt has its own folder and is whole only once it
 * holds a marker. Two windows can therefore install at once, and a failure spoils nothing.
 */

import { createHash } from "node:crypto";
import * as fs from "node:fs";
import * as path from "node:path";
import {
  fromSetting,
  Host,
  inVenv,
  isProgram,
  mayStart,
  onPath,
  Problem,
  Program,
  WINDOWS,
} from "./host";
import { run, Watch } from "./run";

const MARKER = "wheel.sha256";
const PREFIX = "server-";
const PYTHONS = [
  ...(WINDOWS ? ["py"] : []),
  "python3",
  "python",
  ...[14, 13, 12, 11].map((n) => `python3.${n}`),
];
const PROBE =
  "import sys, importlib.util as u; print(*sys.version_info[:2], bool(u.find_spec('ensurepip')))";
const PROBE_MS = 15_000;
/** A folder younger than this may be another window's install. */
const RECENT_MS = 60 * 60 * 1000;

export function bundledWheel(extension: string): string {
  const folder = path.join(extension, "bundled");
  const name = list(folder).find((file) => file.endsWith(".whl"));
  if (!name)
    throw new Problem("This build of the extension holds no server. Build it with `make vsix`.");
  return path.join(folder, name);
}

/** The newest whole install of exactly this wheel. */
export function installed(host: Host, wheel: string): Program | undefined {
  const wanted = digest(wheel);
  return whole(host)
    .filter((venv) => fs.readFileSync(path.join(venv, MARKER), "utf8") === wanted)
    .map(programIn)
    .find(({ command }) => isProgram(command) && mayStart(host, command));
}

/** Whether the user has had some wheel installed, and so need not be asked again. */
export function wasInstalled(host: Host): boolean {
  return whole(host).length > 0;
}

export async function findPython(host: Host, setting: string): Promise<string> {
  const chosen = setting && fromSetting(host, "pythonPath", setting);
  const faults: string[] = [];
  for (const python of chosen ? [chosen] : PYTHONS.flatMap((name) => onPath(host, name))) {
    const fault = await faultOf(host, python);
    if (!fault) return python;
    faults.push(`${python} ${fault}`);
  }
  const found = faults[0] ?? "none was found on PATH";
  throw new Problem(
    `Skilldesk needs Python 3.11 or newer, but ${found}. Install it, or name one in the setting skilldesk.pythonPath.`,
    "skilldesk.pythonPath",
  );
}

export async function install(
  host: Host,
  python: string,
  wheel: string,
  watch: Watch = {},
): Promise<Program> {
  const venv = fs.mkdtempSync(path.join(host.storage, PREFIX));
  const program = programIn(venv);
  // By its path, never by name: on an index that name could be anyone's.
  const pip = [
    "-I",
    "-m",
    "pip",
    "install",
    "--disable-pip-version-check",
    "--no-input",
    "--prefer-binary",
    wheel,
  ];
  const steps: [string, Program][] = [
    ["create a virtual environment", { command: python, args: ["-I", "-m", "venv", venv] }],
    [
      "install its server's dependencies, which needs a package index",
      { command: program.command, args: pip },
    ],
    [
      "start the server it installed",
      { command: program.command, args: [...program.args, "--version"] },
    ],
  ];
  for (const [job, step] of steps) {
    try {
      await run(host, step, watch);
    } catch (error) {
      await remove(venv);
      throw new Problem(`Skilldesk could not ${job}: ${(error as Error).message}`);
    }
  }
  fs.writeFileSync(path.join(venv, MARKER), digest(wheel));
  const old = attempts(host).filter(
    (other) => other !== venv && Date.now() - changed(other) > RECENT_MS,
  );
  await Promise.all(old.map(remove));
  return program;
}

async function faultOf(host: Host, python: string): Promise<string | undefined> {
  const probe = { command: python, args: ["-I", "-c", PROBE] };
  const answer = await run(host, probe, { signal: AbortSignal.timeout(PROBE_MS) }).catch(() => "");
  const [, major, minor, hasPip] = /^(\d+) (\d+) (True|False)\s*$/m.exec(answer) ?? [];
  if (!major) return "does not run as Python 3";
  if (Number(major) === 3 && Number(minor) < 11) return `is ${major}.${minor}`;
  return hasPip === "True"
    ? undefined
    : "lacks the venv package (python3-venv on Debian and Ubuntu)";
}

/** `-I` keeps the working directory and PYTHONPATH from supplying modules. */
function programIn(venv: string): Program {
  return { command: inVenv(venv, "python"), args: ["-I", "-X", "utf8", "-m", "skilldesk_server"] };
}

function whole(host: Host): string[] {
  return attempts(host)
    .filter((venv) => fs.existsSync(path.join(venv, MARKER)))
    .sort((a, b) => changed(b) - changed(a));
}

function attempts(host: Host): string[] {
  return list(host.storage)
    .filter((name) => name.startsWith(PREFIX))
    .map((name) => path.join(host.storage, name));
}

/** The marker goes first, so that what a failed removal leaves is not whole. */
async function remove(venv: string): Promise<void> {
  try {
    await fs.promises.rm(path.join(venv, MARKER), { force: true });
    await fs.promises.rm(venv, { recursive: true, force: true, maxRetries: 3 });
  } catch {
    // Windows holds the files of a running program. A later install removes them.
  }
}

function changed(file: string): number {
  return fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

function list(folder: string): string[] {
  return fs.existsSync(folder) ? fs.readdirSync(folder) : [];
}

function digest(file: string): string {
  return createHash("sha256").update(fs.readFileSync(file)).digest("hex");
}
