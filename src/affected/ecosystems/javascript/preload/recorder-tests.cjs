// Tells the tests of a file apart, and skips those that rulehook has ruled out.
//
// A run of a file is divided into periods: one for each test, and one for what lies between two.
const fs = require("node:fs");
const net = require("node:net");
const { dirname } = require("node:path");
const access = require("./recorder-access.cjs");
const probes = require("./recorder-probes.cjs");
const session = require("./session.cjs");

/** A test that is quicker than this gains too little from being skipped. */
const SLOW_SECONDS = 0.003;

const WRITES = { writeFile: 0, appendFile: 0, createWriteStream: 0, copyFile: 1, cp: 1, rename: 1 };
const READS = ["readFile", "createReadStream", "exists", "access", "stat", "readdir"];

/**
 * @typedef {object} Period
 * @property {boolean} isShared It may have left something behind for later tests.
 * @property {boolean} hasTest
 * @property {{ name: string, title: string, seconds: number }} [slowTest]
 */

/** @typedef {{ titles: string[], isConcurrent: boolean, skip: () => void }} Test */

// Tests may replace this with a mock.
const { uptime } = process;
/** @type {Period[]} */
let periods = [{ isShared: true, hasTest: false }];
/** @type {string[]} */
let skipped = [];
/** The names that stand for one test, in a file whose tests run one at a time. */
let distinct = new Set();
/** @type {Map<string, Set<Period>>} */
const written = new Map();
let fileStart = 0;
let start = { time: 0, modules: 0 };

const current = () => periods[periods.length - 1];

/** Notes that what runs now may leave something for later tests. */
function share() {
  current().isShared = true;
}

function startPeriod() {
  if (distinct.size === 0) return;
  probes.endPeriod();
  periods.push({ isShared: false, hasTest: false });
}

/** @type {(file: string, tests: Test[]) => void} */
function beforeFile(file, tests) {
  fileStart = uptime();
  const names = tests.map(({ titles }) => session.testName(undefined, titles));
  distinct = new Set(tests.some((test) => test.isConcurrent) ? [] : names);
  const seen = new Set();
  for (const name of names) {
    if (seen.has(name)) distinct.delete(name);
    seen.add(name);
  }
  skipped = session.skippedIn(file).filter((name) => distinct.has(name));
  const isSkipped = new Set(skipped);
  for (const [index, test] of tests.entries()) {
    if (isSkipped.has(names[index])) test.skip();
  }
}

function beforeTest() {
  startPeriod();
  start = { time: uptime(), modules: access.modules.size };
}

/** @type {(titles: string[], hasPassed: boolean) => void} */
function afterTest(titles, hasPassed) {
  const name = session.testName(undefined, titles);
  const seconds = uptime() - start.time;
  if (access.modules.size > start.modules) share();
  current().hasTest = true;
  if (hasPassed && seconds >= SLOW_SECONDS && distinct.has(name)) {
    current().slowTest = { name, title: titles[titles.length - 1], seconds };
  }
  startPeriod();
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
      for (const changed of file ? [file, dirname(file)] : []) {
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
  const result = { periods, skipped, seconds: uptime() - fileStart };
  periods = [{ isShared: true, hasTest: false }];
  skipped = [];
  distinct = new Set();
  written.clear();
  return result;
}

module.exports = { afterFile, afterTest, beforeFile, beforeTest, watch };
