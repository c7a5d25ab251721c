// Reports to rulehook from Vitest 1 and later.
import { createRequire } from "node:module";

const { failed, finished } = createRequire(import.meta.url)("./report.cjs");

/**
 * @typedef {Error & { diff?: string, VITEST_TEST_PATH?: string }} Failure
 * @typedef {{ name: string, tasks?: Task[], result?: { state: string, errors?: Failure[] } }} Task
 * @typedef {Task & { id: string, filepath: string }} File
 */

/** @type {(file: string | undefined, test: string, error: Failure) => string} */
function describe(file, test, error) {
  const message = `${error.name ?? "Error"}: ${error.message}`;
  const detail = [error.stack?.includes(error.message) ? error.stack : message, error.diff];
  return failed(file, test, message, detail.filter(Boolean).join("\n"));
}

/**
 * Each task below `task`, and itself, with its name as Vitest shows it.
 * @param {Task} task
 * @param {string[]} names
 * @returns {Generator<[Task, string]>}
 */
function* walk(task, names = []) {
  yield [task, names.join(" > ")];
  for (const child of task.tasks ?? []) yield* walk(child, [...names, child.name]);
}

export default class Reporter {
  reported = new Set();
  // With --bail, files that were cancelled can end before the one that failed.
  /** @type {string[]} */
  pending = [];
  isCancelled = false;

  /** @param {File} file */
  report(file) {
    if (this.reported.has(file.id)) return;
    this.reported.add(file.id);
    const passed = [];
    for (const [task, name] of walk(file)) {
      const { state, errors = [] } = task.result ?? {};
      if (state === "fail" && errors.length > 0) process.stdout.write(describe(file.filepath, name, errors[0]));
      if (state === "pass" && !task.tasks) passed.push(name);
    }
    this.pending.push(finished(file.filepath, passed));
  }

  flush() {
    if (!this.isCancelled) process.stdout.write(this.pending.splice(0).join(""));
  }

  /** @param {{ onCancel?: (listener: () => void) => void }} vitest */
  onInit(vitest) {
    vitest.onCancel?.(() => {
      this.isCancelled = true;
    });
  }

  /** @param {{ task: File }} module */
  onTestModuleEnd(module) {
    this.report(module.task);
    this.flush();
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
      process.stdout.write(describe(error.VITEST_TEST_PATH, "", error));
    }
    this.flush();
  }
}
