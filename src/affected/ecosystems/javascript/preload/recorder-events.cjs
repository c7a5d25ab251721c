// Follows the tests of Jest and Vitest from inside their workers, for `recorder-tests.cjs`.
const tests = require("./recorder-tests.cjs");

/**
 * @typedef {{ name: string, parent?: JestNode, children?: JestNode[], concurrent?: boolean, mode?: string, errors: unknown[] }} JestNode
 * @typedef {{ name: string, test: JestNode }} JestEvent
 * @typedef {{ state?: string }} Result
 * @typedef {{ name: string, type: string, mode: string, concurrent?: boolean, filepath?: string, tasks?: Task[], result?: Result }} Task
 */

/**
 * The tests below `node`, each with its titles.
 * @template {{ name: string, concurrent?: boolean, mode?: string }} T
 * @param {T} node
 * @param {(node: T) => T[] | undefined} childrenOf
 * @param {string[]} titles
 * @returns {[T, string[]][]}
 */
function leaves(node, childrenOf, titles = []) {
  const children = childrenOf(node);
  return children ? children.flatMap((child) => leaves(child, childrenOf, [...titles, child.name])) : [[node, titles]];
}

/** @type {(file: string, titles: Map<{ concurrent?: boolean, mode?: string }, string[]>) => void} */
function beforeFile(file, titles) {
  const all = [...titles].map(([test, titles]) => ({
    titles,
    isConcurrent: Boolean(test.concurrent),
    skip: () => Object.assign(test, { mode: "skip" }),
  }));
  tests.beforeFile(file, all);
}

/**
 * Jest's own runner tells the environment of each step.
 * @type {(environment: any, file: string) => void}
 */
exports.followJest = (environment, file) => {
  const { handleTestEvent } = environment;
  /** @type {Map<JestNode, string[]>} */
  let titles = new Map();
  environment.handleTestEvent = (/** @type {JestEvent} */ event, /** @type {{ rootDescribeBlock: JestNode }} */ state) => {
    if (event.name === "run_start") {
      titles = new Map(leaves(state.rootDescribeBlock, (node) => node.children));
      beforeFile(file, titles);
    } else if (event.name === "test_start" && event.test.mode !== "skip") {
      tests.beforeTest();
    } else if (event.name === "test_done") {
      tests.afterTest(titles.get(event.test) ?? [], event.test.errors.length === 0);
    }
    return handleTestEvent?.call(environment, event, state);
  };
};

/**
 * A worker of Vitest keeps the running test or suite in its state.
 * @param {{ current?: Task }} state
 */
exports.followVitest = (state) => {
  let { current } = state;
  /** @type {Map<Task, string[]>} */
  let titles = new Map();
  const files = new WeakSet();

  /** @param {Task} suite */
  const enter = (suite) => {
    if (!suite.filepath || !suite.tasks?.length || files.has(suite)) return;
    files.add(suite);
    titles = new Map(leaves(suite, (task) => task.tasks));
    beforeFile(suite.filepath, titles);
  };
  Object.defineProperty(state, "current", {
    configurable: true,
    enumerable: true,
    get: () => current,
    set(/** @type {Task | undefined} */ next) {
      if (current && !current.tasks) tests.afterTest(titles.get(current) ?? [], current.result?.state === "pass");
      current = next;
      if (next?.tasks) enter(next);
      else if (next) tests.beforeTest();
    },
  });
};
