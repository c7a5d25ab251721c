// Runs the script's type checks and linters beside its tests. Each one ends at once in its own place, and leaves
// its command for the runner's process, which starts it and fails if it does.
const { execFile } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const threads = require("node:worker_threads");

/** @typedef {{ words: string[], cwd: string, env: NodeJS.ProcessEnv }} Command */
/** @typedef {{ commands: Command[], state: Int32Array, port: threads.MessagePort }} Work */

const RUNNING = 0;
const PASSED = 1;
const FAILED = 2;

const postponed = path.join(__dirname, "checks.jsonl");
const state = new Int32Array(new SharedArrayBuffer(4));

/** Ends this process if it is one of the checks. */
function postpone() {
  const session = require("./session.cjs");
  const words = [path.parse(process.argv[1] ?? "").name, ...process.argv.slice(2)];
  if (!session.request.checks.some((check) => check.join("\0") === words.join("\0"))) return;
  session.detach();
  // The runner has the same variables, and they may hold secrets that do not belong in a file.
  const command = { words: [...process.execArgv, ...process.argv.slice(1)], cwd: process.cwd() };
  fs.appendFileSync(postponed, `${JSON.stringify(command)}\n`);
  session.emit("postponed");
  process.exit(0);
}

/** Starts the postponed checks, on a thread so that this process can wait for them as it exits. */
function start() {
  if (!fs.existsSync(postponed)) return;
  const session = require("./session.cjs");
  const lines = fs.readFileSync(postponed, "utf8").trim().split("\n");
  fs.rmSync(postponed);
  const commands = lines.map((line) => ({ ...JSON.parse(line), env: { ...process.env } }));
  const { port1, port2 } = new threads.MessageChannel();
  const workerData = { commands, state, port: port2 };
  new threads.Worker(__filename, { workerData, transferList: [port2], execArgv: [] }).unref();
  process.on("exit", () => {
    Atomics.wait(state, 0, RUNNING);
    if (hasFailed()) {
      session.failed({ kind: "setup", text: threads.receiveMessageOnPort(port1)?.message, isFromCheck: true });
      process.exitCode = 1;
    }
    session.emit("checked");
  });
}

/** If so, the script would not have got to its tests. */
function hasFailed() {
  return Atomics.load(state, 0) === FAILED;
}

/**
 * The output of `command` if it fails. This thread must not block: Rollup asks Node for a report, which waits for it.
 * @param {Command} command
 * @returns {Promise<string | undefined>}
 */
function failureOf({ words, cwd, env }) {
  return new Promise((resolve) => {
    const child = execFile(process.execPath, words, { cwd, env, maxBuffer: Infinity }, (error, stdout, stderr) =>
      resolve(error ? `${stdout}${stderr}`.trim() || error.message : undefined),
    );
    child.stdin?.end();
  });
}

/** @param {Work} work */
async function work({ commands, state, port }) {
  let failure;
  for (const command of commands) failure ??= await failureOf(command).catch(String);
  port.postMessage(failure);
  Atomics.store(state, 0, failure === undefined ? PASSED : FAILED);
  Atomics.notify(state, 0);
}

module.exports = { hasFailed, postpone, start };
if (!threads.isMainThread && require.main === module) work(threads.workerData);
