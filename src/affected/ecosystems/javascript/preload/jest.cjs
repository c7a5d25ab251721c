// Attaches to Jest once it has read the project's configuration. This file is also its reporter.
const Module = require("node:module");
const os = require("node:os");
const checks = require("./checks.cjs");
const session = require("./session.cjs");

/**
 * @typedef {{ id?: string, displayName?: { name: string } }} Project
 * @typedef {{ status: string, title: string, ancestorTitles: string[], failureMessages: string[], failing?: boolean }} TestResult
 * @typedef {{ testFilePath: string, testExecError?: Error, failureMessage: string, testResults: TestResult[] }} FileResult
 * @typedef {{ globalConfig: Record<string, any>, configs: Project[] }} Configuration
 */

/** @type {Project[]} */
let projects = [];
let hasStarted = false;

/** @param {Configuration} configuration */
function adjust(configuration) {
  const own = configuration.globalConfig;
  projects = configuration.configs;
  require("./jest-sequencer.cjs").inner = own.testSequencer;
  /** @type {Record<string, unknown>} */
  const globalConfig = {
    ...own,
    bail: Number(session.request.bail),
    reporters: [...(own.reporters ?? [["default", {}]]), [__filename, {}]],
    testSequencer: require.resolve("./jest-sequencer.cjs"),
    updateSnapshot: own.updateSnapshot === "all" ? "new" : own.updateSnapshot,
  };
  if (session.isPartial) {
    globalConfig.passWithNoTests = true;
    globalConfig.coverageThreshold = undefined;
    globalConfig.collectCoverage &&= session.request.needsCoverage;
  }
  return { ...configuration, globalConfig: Object.freeze(globalConfig) };
}

/** @param {(...parameters: unknown[]) => Configuration | Promise<Configuration>} readConfigs */
function wrapReadConfigs(readConfigs) {
  return (/** @type {unknown[]} */ ...parameters) => {
    // Jest leaves one core free unless the project names a number, and afterwards the two cases look alike.
    const { availableParallelism } = os;
    if (session.request.usesEveryCore && availableParallelism) {
      os.availableParallelism = () => availableParallelism() + 1;
    }
    const finish = (/** @type {Configuration} */ read) => {
      os.availableParallelism = availableParallelism;
      return adjust(read);
    };
    const configuration = readConfigs(...parameters);
    return "then" in configuration ? configuration.then(finish) : finish(configuration);
  };
}

/** @param {(options: object, projects: string[]) => Promise<unknown>} runCLI */
function wrapRunCLI(runCLI) {
  return async (/** @type {object} */ options, /** @type {string[]} */ roots) => {
    if (!hasStarted) session.start("jest");
    hasStarted = true;
    try {
      return await runCLI({ ...options, watch: false, watchAll: false }, roots);
    } catch (error) {
      session.failed({ kind: "setup", text: session.errorText(error) });
      throw error;
    }
  };
}

/**
 * Jest asks its watcher before each test file whether to go on.
 * @param {{ prototype: { isInterrupted: () => boolean } }} watcher
 */
function interruptOnFailedCheck({ prototype }) {
  const { isInterrupted } = prototype;
  prototype.isInterrupted = function () {
    return checks.hasFailed() || isInterrupted.call(this);
  };
}

/** @param {Project} project */
function projectName({ id, displayName }) {
  // The id is a hash of the project's path, so it differs in a copy of the tree.
  const number = projects.findIndex((project) => project.id === id) + 1;
  return displayName?.name ?? (projects.length > 1 ? `project ${number}` : undefined);
}

module.exports = class Reporter {
  static attach() {
    const load = Module.prototype.require;
    Module.prototype.require = function (/** @type {string} */ name) {
      const loaded = load.call(this, name);
      if (name === "jest-config" && /@jest[\\/]core/.test(this.filename)) {
        require("./jest-types.cjs").setCore(this.filename);
      }
      if (name === "jest-watcher" && hasStarted && loaded.TestWatcher) interruptOnFailedCheck(loaded.TestWatcher);
      if (name === "@jest/core" && loaded.runCLI) {
        return { __esModule: true, ...loaded, runCLI: wrapRunCLI(loaded.runCLI) };
      }
      if (name === "jest-config" && hasStarted && /@jest[\\/]core/.test(this.filename)) {
        return { __esModule: true, ...loaded, readConfigs: wrapReadConfigs(loaded.readConfigs) };
      }
      return loaded;
    };
  }

  /** @type {(test: { context: { config: Project } }, result: FileResult) => void} */
  onTestResult({ context }, { testFilePath, testExecError, failureMessage, testResults }) {
    // A dropped file runs only to show a type error. No later run would select it, so the whole run fails.
    const file = session.isDropped(testFilePath) ? undefined : testFilePath;
    const project = projectName(context.config);
    if (testExecError) {
      const text = failureMessage || session.errorText(testExecError);
      session.failed({ kind: "setup", file, text, isFromCheck: !file });
    }
    const passed = [];
    for (const { status, title, ancestorTitles, failureMessages, failing } of testResults) {
      const titles = [...ancestorTitles, title];
      const test = session.testName(project, titles);
      const text = failureMessages.join("\n");
      const isInHook = /_callCircusHook|Exceeded timeout of .* for a hook/.test(text);
      if (status === "failed") session.failed({ kind: isInHook ? "setup" : "test", file, test, text });
      if (status === "pending" ? session.isRuledOut(testFilePath, titles) : status === "passed" && !failing) {
        passed.push(test);
      }
    }
    if (file) session.finished(file, passed);
  }
};
