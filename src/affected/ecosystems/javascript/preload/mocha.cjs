// Attaches to Mocha. Every file still loads, since any of them may set up the others or add root hooks.
const { inspect } = require("node:util");
const session = require("./session.cjs");

const EXIT_TIMEOUT_MS = 1000;
// Tests may replace the global one with a mock.
const { setTimeout } = require("node:timers");

/** @typedef {{ file?: string, type: string, parent?: { root: boolean }, titlePath(): string[] }} Runnable */

/** @param {{ file?: string }} suiteOrTest */
function isKept({ file }) {
  return !file || !session.isDropped(file);
}

/** @param {any} error */
function errorText(error) {
  // Mocha's own reporter may have turned the values into text already.
  const show = (/** @type {unknown} */ it) => (typeof it === "string" ? it : inspect(it, { depth: 8, sorted: true }));
  const hasValues = error?.expected !== undefined || error?.actual !== undefined;
  return session.errorText(error, hasValues ? `expected: ${show(error.expected)}\nactual: ${show(error.actual)}` : "");
}

/** @param {any} mocha */
function narrow(mocha) {
  const root = mocha.suite;
  // `.only` in a dropped file keeps the other files' tests from running.
  if (root.hasOnly?.()) return;
  root.suites = root.suites.filter(isKept);
  root.tests = root.tests.filter(isKept);
  if (mocha.options.parallel) mocha.files = mocha.files.filter((/** @type {string} */ file) => isKept({ file }));
  if (session.isPartial) mocha.options.failZero = false;
}

/** @type {(runner: import("node:events").EventEmitter, files: string[]) => void} */
function report(runner, files) {
  /** @type {Map<string | undefined, string[]>} */
  const passed = new Map(files.map((file) => [file, []]));
  let isCutShort = false;
  runner.on("pass", (/** @type {Runnable} */ test) => passed.get(test.file)?.push(test.titlePath().join(" > ")));
  runner.on("fail", (/** @type {Runnable} */ runnable, error) => {
    const kind = runnable.type === "test" ? "test" : "setup";
    const file = kind === "setup" && runnable.parent?.root ? undefined : runnable.file;
    isCutShort ||= session.request.bail || !file;
    session.failed({ kind, file, test: runnable.titlePath().join(" > "), text: errorText(error) });
  });
  runner.once("end", () => {
    for (const file of isCutShort ? [] : files) session.finished(file, passed.get(file) ?? []);
    // A test that fails often leaves its server open, and Mocha would wait for that forever.
    if (session.hasFailed()) setTimeout(() => process.exit(1), EXIT_TIMEOUT_MS).unref();
  });
}

/** @param {string} main */
exports.attach = (main) => {
  session.removeOptions(/^(-w|--watch)$/);
  const { prototype } = require(main.replace(/(.*\/node_modules\/mocha)\/.*/, "$1/lib/mocha.js"));
  const { loadFilesAsync, run } = prototype;
  /** @type {unknown} */
  let first;

  // The first instance is the command's own. Mocha may restart itself with Node's options before it makes one.
  const claim = (/** @type {any} */ mocha) => {
    if (!first) {
      first = mocha;
      session.start("mocha");
      mocha.bail(session.request.bail);
      mocha.options.bail = session.request.bail;
    }
    return first === mocha;
  };

  if (loadFilesAsync) {
    prototype.loadFilesAsync = async function (/** @type {unknown[]} */ ...parameters) {
      if (!claim(this)) return loadFilesAsync.apply(this, parameters);
      let file;
      this.suite.on("pre-require", (/** @type {unknown} */ _, /** @type {string} */ next) => (file = next));
      try {
        return await loadFilesAsync.apply(this, parameters);
      } catch (error) {
        session.failed({ kind: "setup", file, text: errorText(error) });
        throw error;
      }
    };
  }

  prototype.run = function (/** @type {unknown[]} */ ...parameters) {
    if (!claim(this)) return run.apply(this, parameters);
    narrow(this);
    const files = this.files.map((/** @type {string} */ file) => require("node:path").resolve(file));
    const runner = run.apply(this, parameters);
    report(runner, files.filter((/** @type {string} */ file) => isKept({ file })));
    return runner;
  };
};
