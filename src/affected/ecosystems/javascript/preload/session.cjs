// What the runners' adapters share: rulehook's request, and the file that results are appended to.
const fs = require("node:fs");
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");

const MAX_TEXT_LENGTH = 64_000;
/** How many files go first. The rest keep the runner's order, which starts slow files early so that workers end together. */
const EARLY_FILES = 3;
const STACK_FRAME = /^\s+at (.*:\d+:\d+\)?( \{)?|.*\((<anonymous>|native|index \d+)\))$/;
const FOREIGN_FRAME = /node_modules|node:|<anonymous>\)/;

/**
 * @typedef {object} Recording
 * @property {string} root
 * @property {string[]} sourceExtensions
 * @property {string} program rulehook itself, which says where probes go.
 * @property {string} cache The directory in which its answers are kept.
 * @property {string} version Changes with the program.
 */

/**
 * @typedef {object} Request
 * @property {string} directory The suite's directory, which the names of test files start from.
 * @property {string[]} selected The test files to run, in order.
 * @property {string[]} dropped The test files to leave out. Any other file that the runner collects stays.
 * @property {Record<string, string[]>} skipped For some test files, the tests that the edits can't affect.
 * @property {boolean} bail Whether to stop at the first failure.
 * @property {boolean} needsCoverage Whether a later step may read the coverage report.
 * @property {string[]} checked The dropped test files whose types the edits may break, if the runner checks types.
 * @property {string[] | null} checkedSources The only files that need that check, if others can't be affected.
 * @property {Recording | null} recording Set if what tests use is to be recorded.
 * @property {boolean} usesEveryCore Whether to give a worker to the core that the runner leaves free by default.
 * @property {string[][]} checks The words of the script's steps that may run beside the tests.
 * @property {string[]} otherRunners The test runners that rulehook has no adapter for.
 */

/** @type {Request} */
const request = JSON.parse(fs.readFileSync(path.join(__dirname, "request.json"), "utf8"));
const dropped = new Set(request.dropped);
const ranks = new Map(request.selected.map((name, rank) => [name, rank]));

// Tests may replace any of these with a mock.
const { openSync, writeSync } = fs;
const { stringify } = JSON;
const realpath = fs.realpathSync.native;
const directory = realpath(request.directory);
const events = openSync(path.join(__dirname, "events.jsonl"), "a");
let failures = 0;

/** @param {object | string} event */
function emit(event) {
  writeSync(events, `${stringify(event)}\n`);
}

/** @param {string} file */
function realPath(file) {
  try {
    return realpath(file);
  } catch {
    return path.resolve(file);
  }
}

/** @param {string} file */
function unitName(file) {
  return path.relative(directory, realPath(file)).split(path.sep).join("/");
}

/**
 * The round trip through UTF-8 mends half a surrogate pair, which is not valid in JSON.
 * @param {string} text
 */
function plain(text) {
  return Buffer.from(stripVTControlCharacters(text).slice(0, MAX_TEXT_LENGTH)).toString();
}

/** Keeps the preload out of the processes that this one starts, which are the tests' own. */
function detach() {
  const { NODE_OPTIONS = "", PATH = "" } = process.env;
  // Wrappers such as nyc and Yarn quote the option anew.
  const own = /--require[ =](?:"[^"]*"|\S+)/g;
  const rest = NODE_OPTIONS.replace(own, (option) => (option.includes(path.basename(__dirname)) ? "" : option));
  if (rest.trim()) process.env.NODE_OPTIONS = rest.trim();
  else delete process.env.NODE_OPTIONS;
  const isForeign = (/** @type {string} */ entry) => path.basename(entry) !== path.basename(__dirname);
  process.env.PATH = PATH.split(path.delimiter).filter(isForeign).join(path.delimiter);
}

/**
 * Says that this process runs tests. The processes of one command share a `run`.
 * @param {string} runner
 */
function start(runner, run = process.pid) {
  detach();
  if (request.checks.length > 0) require("./checks.cjs").start();
  if (request.recording && (runner === "jest" || runner === "vitest")) require("./recorder.cjs").attach(runner);
  emit({ started: { runner, run, directory: unitName(process.cwd()) } });
  process.on("exit", (code) => emit({ exited: { explained: failures > 0 || !(code || process.exitCode) } }));
}

/**
 * Reports a failure. With no file it is the whole run's, and with no test the whole file's.
 * @param {{ kind: "test" | "setup", file?: string, test?: string, text: string, isFromCheck?: boolean }} failure
 */
function failed({ kind, file, test = "", text, isFromCheck = false }) {
  failures += 1;
  const lines = plain(text).split("\n");
  const message = lines.filter((line) => !STACK_FRAME.test(line)).join("\n").trim();
  const detail = lines.filter((line) => !(STACK_FRAME.test(line) && FOREIGN_FRAME.test(line))).join("\n");
  const unit = file ? unitName(file) : "";
  emit({ result: { failed: { kind, unit, test: plain(test), message, detail, is_from_check: isFromCheck } } });
}

/** @type {(file: string, passed: string[]) => void} */
function finished(file, passed) {
  emit({ result: { finished: { unit: unitName(file), passed: passed.map(plain) } } });
}

/**
 * An error's message and stack, with `values` between them.
 * @param {any} error Anything can be thrown.
 */
function errorText(error, values = "") {
  if (typeof error?.message !== "string") return require("node:util").inspect(error);
  const stack = String(error.stack ?? "");
  const frames = stack.split("\n").filter((line) => STACK_FRAME.test(line));
  // A syntax error has its place above its message.
  const place = stack.match(/^\S.*:\d+(?=\n)/)?.[0];
  if (place && !place.includes(error.message)) frames.unshift(`    at ${place}:1`);
  return [`${error.name ?? "Error"}: ${error.message}`, values, ...frames].filter(Boolean).join("\n");
}

/** @type {(project: string | undefined, titles: string[]) => string} */
function testName(project, titles) {
  return [project && `[${project}]`, titles.join(" > ")].filter(Boolean).join(" ");
}

/** @param {string} file */
function skippedIn(file) {
  return request.skipped[unitName(file)] ?? [];
}

/**
 * Whether a test that did not run was ruled out. It passed before, and counts as passing.
 * @type {(file: string, titles: string[]) => boolean}
 */
function isRuledOut(file, titles) {
  return skippedIn(file).includes(testName(undefined, titles));
}

/**
 * Takes out of the command line the options that match, each with its value if that matches too.
 * @type {(option: RegExp, value?: RegExp) => void}
 */
function removeOptions(option, value = /^(true|false)$/) {
  const { argv } = process;
  for (let index = argv.length - 1; index >= 2; index -= 1) {
    const [name, attached] = argv[index].split("=");
    if (option.test(name)) argv.splice(index, attached === undefined && value.test(argv[index + 1]) ? 2 : 1);
  }
}

module.exports = {
  request,
  isPartial: dropped.size > 0 || Object.values(request.skipped).some((it) => it.length > 0),
  isDropped: (/** @type {string} */ file) => dropped.has(unitName(file)),
  isChecked: (/** @type {string} */ file) => request.checked.includes(unitName(file)),
  isTestFile: (/** @type {string} */ file) => dropped.has(unitName(file)) || ranks.has(unitName(file)),
  rank: (/** @type {string} */ file) => ranks.get(unitName(file)) ?? ranks.size,
  earlyRank: (/** @type {string} */ file) => Math.min(ranks.get(unitName(file)) ?? EARLY_FILES, EARLY_FILES),
  hasFailed: () => failures > 0,
  detach,
  emit,
  errorText,
  failed,
  finished,
  isRuledOut,
  realPath,
  removeOptions,
  skippedIn,
  start,
  testName,
  unitName,
};
