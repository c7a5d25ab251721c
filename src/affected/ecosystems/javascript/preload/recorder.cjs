// Records which of the project's code and files each test of Jest or Vitest uses.
// It loads into the runner's own process and into each of its workers.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const threads = require("node:worker_threads");
const access = require("./recorder-access.cjs");
const events = require("./recorder-events.cjs");
const probes = require("./recorder-probes.cjs");
const tests = require("./recorder-tests.cjs");

const WORKER_ENTRY = /node_modules[\\/](jest-worker|tinypool|vitest)[\\/]/;

// Tests may replace any of these with a mock.
const { openSync, writeSync } = fs;
const { stringify } = JSON;
let output = -1;

/** @param {object} record */
function write(record) {
  if (output < 0) output = openSync(path.join(__dirname, `trace-${process.pid}-${threads.threadId}.jsonl`), "a");
  writeSync(output, `${stringify(record)}\n`);
}

/**
 * Writes what `file` used. Where the next test file gets the same modules, it inherits all of that.
 * @type {(file: unknown, options: { isIsolated: boolean }) => void}
 */
function finish(file, { isIsolated }) {
  try {
    const { loaded, ...accessed } = access.collect();
    const scripts = [...probes.collect(), ...loaded.map((file) => ({ file }))];
    const used = { scripts, ...accessed, ...tests.afterFile() };
    if (typeof file === "string") write({ test: { file, ...used } });
  } catch {
    // A test file with no trace is selected by its imports.
    if (typeof file === "string") write({ test: { file, isOpaque: true } });
  }
  if (isIsolated) {
    probes.reset();
    access.reset();
  }
}

/** Jest makes one runtime for each test file. */
function watchJest() {
  const load = Module.prototype.require;
  const watched = new WeakSet();
  Module.prototype.require = function (/** @type {string} */ name) {
    const loaded = load.call(this, name);
    const runtime = name === "jest-runtime" ? loaded.default?.prototype : undefined;
    if (runtime?.teardown && !watched.has(runtime)) {
      watched.add(runtime);
      const { requireInternalModule, teardown } = runtime;
      runtime.requireInternalModule = function (/** @type {unknown[]} */ ...parameters) {
        if (String(parameters[0]).includes("jestAdapterInit") && !watched.has(this)) {
          watched.add(this);
          events.followJest(this._environment, this._testPath);
        }
        return requireInternalModule.apply(this, parameters);
      };
      runtime.teardown = function () {
        finish(this._testPath, { isIsolated: true });
        return teardown.call(this);
      };
    }
    return loaded;
  };
}

const watchedStates = new WeakSet();

/**
 * A worker of Vitest calls `snapshotSaved` at the end of each test file, with snapshots or without.
 * @param {any} scope The global object that tests run in.
 */
function watchVitest(scope) {
  const state = scope.__vitest_worker__;
  if (!state?.rpc || watchedStates.has(state)) return;
  watchedStates.add(state);
  events.followVitest(state);
  state.rpc = new Proxy(state.rpc, {
    get(rpc, name) {
      if (name === "snapshotSaved") finish(state.filepath, { isIsolated: false });
      return rpc[name];
    },
  });
}

/** @type {(entry: unknown, options: any) => any} */
function withRecorder(entry, options) {
  if (!WORKER_ENTRY.test(String(entry)) || !Array.isArray(options?.execArgv)) return options;
  return { ...options, execArgv: [...options.execArgv, "--require", __filename] };
}

function followWorkers() {
  access.wrap(childProcess, "fork", (parameters) => {
    if (parameters.length === 3) parameters[2] = withRecorder(parameters[0], parameters[2]);
  });
  access.wrap(threads, "Worker", (parameters) => {
    parameters[1] = withRecorder(parameters[0], parameters[1]);
  });
}

/** @param {{ runsTests: boolean }} options */
function watch({ runsTests }) {
  // Probes would shift the offsets that Node writes for the tool that set this variable.
  if (process.env.NODE_V8_COVERAGE) return;
  access.watch({ runsTests, onShared: write });
  if (runsTests) {
    probes.watch(watchVitest);
    tests.watch();
    watchJest();
  }
  Module.syncBuiltinESMExports();
}

/**
 * Starts to record in the runner's own process, and in the workers that it will start.
 * @param {"jest" | "vitest"} runner
 */
exports.attach = (runner) => {
  followWorkers();
  watch({ runsTests: runner === "jest" });
};

const ownArgument = process.execArgv.indexOf(__filename);
if (ownArgument > 0) {
  // The processes that tests start inherit these arguments.
  process.execArgv.splice(ownArgument - 1, 2);
  watch({ runsTests: true });
}
