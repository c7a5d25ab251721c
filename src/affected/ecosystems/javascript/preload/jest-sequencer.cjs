// Wraps the project's Jest sequencer, and removes the dropped files from what it returns.
const { pathToFileURL } = require("node:url");
const { findBroken } = require("./jest-types.cjs");
const session = require("./session.cjs");

/** @typedef {import("./jest-types.cjs").Test} Test */

module.exports = class Sequencer {
  /** The path of the project's sequencer, or of Jest's own. */
  static inner = "";

  /** @param {unknown} options */
  constructor(options) {
    this.options = options;
    /** @type {any} */
    this.sequencer = undefined;
  }

  async load() {
    if (!this.sequencer) {
      let loaded;
      try {
        loaded = require(Sequencer.inner);
      } catch {
        loaded = await import(pathToFileURL(Sequencer.inner).href);
      }
      this.sequencer = new (loaded.default ?? loaded)(this.options);
    }
    return this.sequencer;
  }

  /** @param {Test[]} tests */
  async sort(tests) {
    /** @type {Test[]} */
    const sorted = await (await this.load()).sort(tests);
    const broken = await findBroken(sorted.filter((test) => session.isChecked(test.path)));
    const kept = sorted.filter((test) => !session.isDropped(test.path) || broken.has(test));
    const mayReorder = /@jest[\\/]test-sequencer/.test(Sequencer.inner);
    const rank = (/** @type {Test} */ test) => (broken.has(test) ? -1 : session.earlyRank(test.path));
    return mayReorder ? kept.sort((a, b) => rank(a) - rank(b)) : kept;
  }

  /** @type {(tests: Test[], options: unknown) => Promise<Test[]>} */
  async shard(tests, options) {
    return (await this.load()).shard(tests, options);
  }

  /** @param {Test[]} tests */
  async allFailedTests(tests) {
    return (await this.load()).allFailedTests(tests);
  }

  /** @type {(tests: Test[], results: unknown) => void} */
  cacheResults(tests, results) {
    this.sequencer.cacheResults?.(tests, results);
  }
};
