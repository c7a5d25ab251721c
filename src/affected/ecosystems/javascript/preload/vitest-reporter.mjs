// Reports from Vitest, and removes the dropped files from those that it collected.
import { createRequire } from "node:module";
import os from "node:os";

/** @type {typeof import("./session.cjs")} */
const session = createRequire(import.meta.url)("./session.cjs");
/** @type {typeof import("./checks.cjs")} */
const checks = createRequire(import.meta.url)("./checks.cjs");

const CHECK_INTERVAL_MS = 200;

/**
 * @typedef {Error & { diff?: string, VITEST_TEST_PATH?: string }} Failure
 * @typedef {{ state: string, errors?: Failure[], hooks?: Record<string, string> }} Result
 * @typedef {{ name: string, tasks?: Task[], fails?: boolean, result?: Result }} Task
 * @typedef {{ moduleId?: string, 1: string }} Specification
 * @typedef {Task & { id: string, filepath: string, projectName?: string }} File
 */

/** @param {Failure} error */
function errorText(error) {
  return session.errorText(error, error.diff);
}

/**
 * Each task below `task`, and itself, with the titles that lead to it.
 * @param {Task} task
 * @param {string[]} titles
 * @returns {Generator<[Task, string[]]>}
 */
function* walk(task, titles = []) {
  yield [task, titles];
  for (const child of task.tasks ?? []) yield* walk(child, [...titles, child.name]);
}

/** @param {any} vitest Its shape differs by release. */
function narrow(vitest) {
  const owner = vitest.specifications ?? vitest;
  const collect = owner.filterTestsBySource?.bind(owner);
  // Shards are dealt afterwards, so with fewer files a shard would get others.
  if (!collect || vitest.config.shard) return;
  vitest.config.passWithNoTests = true;
  owner.filterTestsBySource = async (/** @type {unknown} */ all) => {
    /** @type {Specification[]} */
    const specifications = await collect(all);
    return specifications.filter((it) => !session.isDropped(it.moduleId ?? it[1]));
  };
}

/**
 * Puts the likeliest files first, unless the project asks for an order of its own.
 * @param {any} vitest
 */
function reorder({ config: { sequence } }) {
  if (sequence?.sequencer?.name !== "BaseSequencer") return;
  sequence.sequencer = class extends sequence.sequencer {
    /** @param {unknown} all */
    async sort(all) {
      /** @type {Specification[]} */
      const sorted = await super.sort(all);
      const rank = (/** @type {Specification} */ it) => session.earlyRank(it.moduleId ?? it[1]);
      return sorted.sort((a, b) => rank(a) - rank(b));
    }
  };
}

/**
 * Vitest leaves one core free by default, but the agent is only waiting.
 * @param {any} vitest
 */
function useEveryCore(vitest) {
  const isLimited = [vitest, ...(vitest.projects ?? [])].some(({ config }) => config.maxWorkers);
  if (!isLimited) vitest.config.maxWorkers = os.availableParallelism?.();
}

export default class Reporter {
  reported = new Set();
  isCancelled = false;

  /** @param {any} vitest */
  onInit(vitest) {
    vitest.onCancel?.(() => {
      this.isCancelled = true;
    });
    setInterval(() => {
      if (checks.hasFailed() && !this.isCancelled) vitest.cancelCurrentRun("test-failure");
    }, CHECK_INTERVAL_MS).unref();
    for (const { config } of [vitest, ...(vitest.projects ?? [])]) {
      if (config.snapshotOptions.updateSnapshot === "all") config.snapshotOptions.updateSnapshot = "new";
    }
    const coverage = vitest.coverageProvider?.options;
    if (coverage?.thresholds) {
      coverage.thresholds = session.isPartial ? undefined : { ...coverage.thresholds, autoUpdate: false };
    }
    if (session.isPartial) narrow(vitest);
    if (session.request.usesEveryCore) useEveryCore(vitest);
    reorder(vitest);
  }

  /** @param {File} module */
  report(module) {
    if (this.reported.has(module.id)) return;
    this.reported.add(module.id);
    const file = module.filepath;
    const passed = [];
    for (const [task, titles] of walk(module)) {
      const { state, errors = [], hooks = {} } = task.result ?? {};
      const test = session.testName(module.projectName, titles);
      if (state === "fail" && errors.length > 0) {
        const isSetup = task.tasks || Object.values(hooks).some((hook) => hook !== "pass");
        session.failed({ kind: isSetup ? "setup" : "test", file, test, text: errors.map(errorText).join("\n") });
      }
      const hasPassed = state === "pass" ? !task.fails : state !== "fail" && session.isRuledOut(file, titles);
      if (hasPassed && !task.tasks) passed.push(test);
    }
    // After a bail, files that were cancelled can end before the one that failed.
    if (!this.isCancelled && module.result) session.finished(file, passed);
  }

  /** @param {{ task: File }} module */
  onTestModuleEnd(module) {
    this.report(module.task);
  }

  /** @type {(modules: { task: File }[], errors: Failure[]) => void} */
  onTestRunEnd(modules, errors) {
    this.onFinished(
      modules.map((module) => module.task),
      errors,
    );
  }

  /**
   * @param {File[]} files
   * @param {Failure[]} errors
   */
  onFinished(files = [], errors = []) {
    for (const file of files) this.report(file);
    for (const error of errors.filter((error) => !this.reported.has(error))) {
      this.reported.add(error);
      session.failed({ kind: "setup", file: error.VITEST_TEST_PATH, text: errorText(error) });
    }
  }
}
