// Attaches to one of the processes that `node --test` starts, each of which runs one file.
const { EventEmitter } = require("node:events");
const { Readable } = require("node:stream");
const session = require("./session.cjs");

// A test that fails for these reasons has another test's failure behind it.
const SECONDARY = new Set(["subtestsFailed", "cancelledByParent"]);

/** @param {string} file */
exports.attach = (file) => {
  /** @type {string[]} */
  const titles = [];
  /** @type {string[]} */
  const passed = [];
  /** @type {unknown} */
  let uncaught;

  if (!session.isDropped(file)) {
    process.on("uncaughtExceptionMonitor", (error) => (uncaught ??= error));
    process.on("exit", (code) => {
      if (code && uncaught && !session.hasFailed()) {
        session.failed({ kind: "setup", file, text: session.errorText(uncaught) });
      }
      if (!code || session.hasFailed()) session.finished(file, passed);
    });
  }
  session.start("node", process.ppid);
  if (session.isDropped(file)) process.exit(0);

  /** @type {(type: string, data: any) => void} */
  const observe = (type, data) => {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (data.skip || data.todo) return;
    const test = [...titles.slice(0, data.nesting), data.name].join(" > ");
    const error = data.details?.error;
    if (type === "test:pass" && data.details?.type !== "suite") passed.push(test);
    if (type === "test:fail" && !SECONDARY.has(error?.failureType)) {
      const kind = error?.failureType === "hookFailed" || data.details?.type === "suite" ? "setup" : "test";
      session.failed({ kind, file, test, text: session.errorText(error?.cause ?? error) });
    }
  };

  // The runner's stream of results can't be reached from here, and a reporter can't be added to a running process.
  Readable.prototype.emit = function (/** @type {string | symbol} */ type, /** @type {any[]} */ ...values) {
    if (this.constructor.name === "TestsStream" && String(type).startsWith("test:") && values[0]) {
      observe(String(type), values[0]);
    }
    return EventEmitter.prototype.emit.call(this, type, ...values);
  };
};
