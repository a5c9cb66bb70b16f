import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { test } from "node:test";
import { holdsWebTasks, isInSkill, isOurs, isSelected } from "../src/files";
import { findServer } from "../src/server/discover";
import { environment, mayStart } from "../src/server/host";
import { run } from "../src/server/run";
import { machine } from "./support";

test("the setting comes first, then a folder's venv, then PATH", (t) => {
  const { at, program, host } = machine(t);
  const here = { ...host(true, "empty", "bin"), folders: [at("work"), at("second")] };
  assert.equal(findServer(here, ""), undefined);
  for (const better of ["bin", "second/venv/bin", "work/.venv/bin"]) {
    const file = program(`${better}/skilldesk`);
    assert.equal(findServer(here, "")?.command, file);
  }
  const mine = program("work/tools/mine");
  for (const setting of [
    mine,
    "~/work/tools/mine",
    "tools/mine",
    "${workspaceFolder}/tools/mine",
  ]) {
    assert.equal(findServer(here, setting)?.command, mine);
  }
  assert.equal(findServer(here, "skilldesk")?.command, at("bin/skilldesk"));
});

test("a setting that names no program is an error, not a reason to use another", (t) => {
  const { at, program, host } = machine(t);
  program("bin/skilldesk");
  fs.writeFileSync(at("plain"), "");
  for (const setting of [at("absent"), at("bin"), at("plain"), "absent"]) {
    assert.throws(() => findServer(host(true, "bin"), setting), /skilldesk\.serverPath names/);
  }
});

test("an untrusted workspace's programs are passed over, however they are reached", (t) => {
  const { at, program, link, host } = machine(t);
  const theirs = program("work/.venv/bin/skilldesk");
  // Its name only begins like the workspace's.
  const mine = program("work-tools/skilldesk");
  link("file-link/skilldesk", "work/.venv/bin/skilldesk");
  link("folder-link", "work/.venv/bin");
  link("work/..dots/skilldesk", "work-tools/skilldesk");
  program("script/skilldesk", `#!/bin/sh\n'''exec' "${at("work/.venv/bin/python")}" "$0" "$@"\n`);
  for (const entry of ["work/.venv/bin", "file-link", "folder-link", "work/..dots", "script"]) {
    assert.equal(findServer(host(false, entry, "work-tools"), "")?.command, mine, entry);
    assert.equal(findServer(host(false, entry), "skilldesk"), undefined, entry);
    assert.equal(findServer(host(true, entry), "skilldesk")?.command, at(`${entry}/skilldesk`));
  }
  for (const setting of [theirs, ".venv/bin/skilldesk", "${workspaceFolder}/.venv/bin/skilldesk"]) {
    assert.equal(findServer(host(false, "work-tools"), setting)?.command, mine, setting);
  }
  link("opened", "work");
  const opened = { ...host(false, "work/.venv/bin"), folders: [at("opened")] };
  assert.equal(findServer(opened, ""), undefined);
});

test("the private install may start when the untrusted folder is the home around it", (t) => {
  const { at, program, host } = machine(t);
  const home = { ...host(false), folders: [at(".")] };
  assert.ok(mayStart(home, program("storage/server-1/bin/python")));
  assert.ok(!mayStart(home, program("bin/python")));
});

test("an untrusted workspace is neither searched for code nor the working directory", async (t) => {
  const { at, program, host } = machine(t);
  const PATH = [at("work/bin"), ".", "", "bin", at("bin")].join(path.delimiter);
  const env = { PATH, PYTHONPATH: at("work"), LANG: "C" };
  const untrusted = { ...host(false), env };
  assert.deepEqual(environment(untrusted), { PATH: at("bin"), LANG: "C", PWD: at("storage") });
  assert.deepEqual(environment({ ...host(true), env }), { ...env, PWD: at("work") });
  const where = { command: program("bin/where", "#!/bin/sh\npwd -P\n"), args: [] };
  assert.equal(await run(untrusted, where), `${at("storage")}\n`);
});

test("files are ours by name, and other files are shared only inside a skill", (t) => {
  const { at, program } = machine(t);
  assert.ok(isOurs({ scheme: "file", path: "/a/evals/trigger-evals.json" }));
  assert.ok(!isOurs({ scheme: "file", path: "/a/my-evals.json" }));
  assert.ok(!isOurs({ scheme: "git", path: "/a/SKILL.md" }));
  program("work/pdf/SKILL.md");
  assert.ok(isInSkill(at("work/pdf/scripts/deep/fill.py")));
  assert.ok(!isInSkill(at("work/notes.txt")));
  assert.ok(isInSkill(at("work/.claude/skills/label.md")));
  assert.ok(!isInSkill(at("work/docs/skills/label.md")));
  program("work/sum/task.md");
  assert.ok(!isInSkill(at("work/sum/task.md")));
  program("work/sum/verifier/test.sh");
  assert.ok(isInSkill(at("work/sum/task.md")));
});

test("web tasks are known by their site's folder and their content", () => {
  const holds = (path: string, text: string) =>
    holdsWebTasks({ uri: { path }, getText: () => text });
  assert.ok(holds("/a/wordpress/tasks.json", '[{"start_url": ""}]'));
  assert.ok(!holds("/a/admin/tasks.json", '{"tasks": []}'));
  assert.ok(!holds("/a/.vscode/tasks.json", '[{"start_url": ""}]'));
  assert.ok(isSelected({ path: "/a/gitlab/v2.json" }));
  assert.ok(!isSelected({ path: "/a/.vscode/tasks.json" }));
});
