// The server's private messages, which may change in any release; see its lsp/features/explorer.py.
// It sends no notification until it has been asked for `suites`.
import { NotificationType, type Range, RequestType } from "vscode-languageclient/node";

export type State = "passed" | "failed" | "errored" | "skipped";

export interface Result {
  id?: string;
  state: State;
  stale: boolean;
  /** A newer run has no verdict on it. */
  older?: boolean;
  soft?: boolean;
  partial?: boolean;
  milliseconds?: number;
  message?: string;
  evidence?: string;
}

export interface Item {
  /** An assertion keeps it through edits for as long as it keeps its verdict. */
  id: string;
  label: string;
  description?: string;
  /** The file that `range` is in, if not the suite's. */
  uri?: string;
  range: Range;
  /** Present if it can run by itself. */
  selector?: string;
  running?: boolean;
  result?: Result;
  children: Item[];
}

export interface Tests {
  version: number | null;
  description: string | null;
  /** A task: its one child is the suite itself. */
  whole: boolean;
  /** Some of the results are of a run that lacks trials. */
  cutShort?: boolean;
  children: Item[];
}

export interface Listed {
  uri: string;
  label: string;
  /** Whether it can be compared, and run under shifts. */
  hasArms: boolean;
  /** Whether it may have stored results. */
  ran: boolean;
}

export interface Artifact {
  label: string;
  description?: string;
  uri: string;
}

export interface Artifacts {
  reply: Artifact[];
  outputs: Artifact[];
  trace: Artifact[];
  /** `between` names the two arms. */
  diff: { label: string; between: string; left: string | null; right: string | null }[];
}

interface Selection {
  /** An id that whoever starts the run chooses. */
  run: string;
  uri: string;
  /** Empty for every case. */
  selectors: string[];
}

const request = <P, R>(name: string) => new RequestType<P, R, void>(`skilldesk/${name}`);
const notification = <P>(name: string) => new NotificationType<P>(`skilldesk/${name}`);

export const suites = request<object, Listed[]>("suites");
export const tests = request<{ uri: string }, Tests>("tests");
export const artifacts = request<{ uri: string; selector: string }, Artifacts | null>("artifacts");
export const runTests = request<Selection & { command: string }, { error: string | null }>(
  "runTests",
);
export const cancelRun = request<{ run: string }, null>("cancelRun");
export const suitesChanged = notification<object>("suitesChanged");
export const testsChanged = notification<{ uri: string; ran: boolean }>("testsChanged");
export const runStarted = notification<Selection & { title: string }>("runStarted");
export const runOutput = notification<{ run: string; text: string; selector: string | null }>(
  "runOutput",
);
export const runEnded = notification<{ run: string; text: string; error: string | null }>(
  "runEnded",
);
