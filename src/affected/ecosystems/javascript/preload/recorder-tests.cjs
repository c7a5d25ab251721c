// Tells the slow tests of a file apart, and skips those that rulehook has ruled out.
//
// A run of a file is divided into periods, each with the functions that ran in it. Starting a period takes V8 from
// five to hundreds of milliseconds, so quick tests share one, and all of it is kept within a budget.
const fs = require("node:fs");
const net = require("node:net");
const path = require("node:path");
const access = require("./recorder-access.cjs");
const coverage = require("./recorder-coverage.cjs");
const session = require("./session.cjs");

/** A test that is quicker than this gains too little from being skipped. */
const SLOW_SECONDS = 0.05;
/** The share of a slow test's time, and of the whole process's, that may be spent on starting periods. */
const TEST_BUDGET = 0.1;
const PROCESS_BUDGET = 0.02;

const WRITES = { writeFile: 0, appendFile: 0, createWriteStream: 0, copyFile: 1, cp: 1, rename: 1 };
const READS = ["readFile", "createReadStream", "exists", "access", "stat", "readdir"];

/**
 * @typedef {object} Period
 * @property {boolean} isShared It may have left something behind for later tests.
 * @property {{ name: string, title: string, seconds: number }[]} slowTests
 * @property {number} otherTests
 */

/** @typedef {{ titles: string[], isConcurrent: boolean, skip: () => void }} Test */

// Tests may replace these with mocks.
const { cpuUsage, uptime } = process;
/** @type {Period[]} */
let periods = [{ isShared: true, slowTests: [], otherTests: 0 }];
/** @type {string[]} */
let skipped = [];
/** The names that stand for one test, in a file whose tests run one at a time. */
let distinct = new Set();
/** The tests that were slow in an earlier run. */
let knownSlow = new Set();
/** @type {Map<string, Set<Period>>} */
const written = new Map();
let credit = 0;
let start = { time: 0, modules: 0 };

const current = () => periods[periods.length - 1];

/** Notes that what runs now is also for later tests, as a `beforeAll` hook is. */
function share() {
  current().isShared = true;
}

function startPeriod() {
  const before = { time: uptime(), cpu: cpuUsage() };
  if (distinct.size === 0 || credit + before.time * PROCESS_BUDGET < 0 || !coverage.startPeriod()) return;
  periods.push({ isShared: false, slowTests: [], otherTests: 0 });
  // The clock also counts other processes' turns, and the processor's time other threads'.
  const { user, system } = cpuUsage(before.cpu);
  credit -= Math.min(uptime() - before.time, (user + system) / 1e6);
}

/** @type {(file: string, tests: Test[]) => void} */
function beforeFile(file, tests) {
  const names = tests.map(({ titles }) => session.testName(undefined, titles));
  distinct = new Set(tests.some((test) => test.isConcurrent) ? [] : names);
  const seen = new Set();
  for (const name of names) {
    if (seen.has(name)) distinct.delete(name);
    seen.add(name);
  }
  const subset = session.subsetOf(file);
  knownSlow = new Set(subset.chosen);
  skipped = subset.skipped.filter((name) => distinct.has(name));
  for (const [index, test] of tests.entries()) {
    if (skipped.includes(names[index])) test.skip();
  }
}

/** @param {string[]} titles */
function beforeTest(titles) {
  const { isShared, slowTests, otherTests } = current();
  const hasTests = slowTests.length + otherTests > 0;
  if (isShared || (hasTests && knownSlow.has(session.testName(undefined, titles)))) startPeriod();
  start = { time: uptime(), modules: access.modules.size };
}

/** @type {(titles: string[], hasPassed: boolean) => void} */
function afterTest(titles, hasPassed) {
  const name = session.testName(undefined, titles);
  const seconds = uptime() - start.time;
  if (access.modules.size > start.modules) share();
  if (hasPassed && seconds >= SLOW_SECONDS && distinct.has(name)) {
    current().slowTests.push({ name, title: titles[titles.length - 1], seconds });
    credit += seconds * TEST_BUDGET;
    startPeriod();
  } else {
    current().otherTests += 1;
  }
}

/** Watches for what a test leaves on a server, or in a file that a later test reads. */
function watch() {
  access.wrap(net.Socket.prototype, "connect", share);
  /** @type {(name: string, observe: (parameters: unknown[]) => void) => void} */
  const wrapAll = (name, observe) => {
    access.wrap(fs, name, observe);
    access.wrap(fs, `${name}Sync`, observe);
    access.wrap(fs.promises, name, observe);
  };
  for (const [name, place] of Object.entries(WRITES)) {
    wrapAll(name, (parameters) => {
      const file = access.absolute(parameters[place]);
      for (const changed of file ? [file, path.dirname(file)] : []) {
        written.set(changed, (written.get(changed) ?? new Set()).add(current()));
      }
    });
  }
  for (const name of READS) {
    wrapAll(name, ([file]) => {
      for (const period of written.get(access.absolute(file) ?? "") ?? []) period.isShared ||= period !== current();
    });
  }
}

/** Gives what is known of the file's tests, and makes ready for the next file. */
function afterFile() {
  const result = { periods, skipped };
  periods = [{ isShared: true, slowTests: [], otherTests: 0 }];
  skipped = [];
  distinct = new Set();
  written.clear();
  return result;
}

module.exports = { afterFile, afterTest, beforeFile, beforeTest, share, watch };
