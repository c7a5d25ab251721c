// Notes the project's functions that run, through V8's coverage. The code that runs is not rewritten.
//
// V8's binary mode reports each function once, until it is started anew. The modes that count calls turn the
// optimizer off or slow every function down.
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const inspector = require("node:inspector");
const path = require("node:path");
const vm = require("node:vm");
const { modules, projectFile, wrap } = require("./recorder-access.cjs");

/** V8 keeps data on every function while coverage is on, so it is turned off now and then. */
const MAX_FILES_PER_START = 20;

/**
 * @typedef {object} Script
 * @property {Set<string>} texts The compiled forms of one file. Offsets mean something only if there is one.
 * @property {Map<string, [number, number, string, number[]]>} functions Each with its offsets, its name and the periods it ran in.
 */

const { existsSync, writeFileSync, renameSync } = fs;
const { post } = inspector.Session.prototype;
/** @type {Map<string, Script>} */
const scripts = new Map();
/** @type {inspector.Session | undefined} */
let session;
/** Who has turned coverage on. Taking counts resets them, so the project's own coverage is only listened to. */
let owner = /** @type {"nobody" | "recorder" | "project"} */ ("nobody");
/** @type {(() => void)[]} */
const waiting = [];
let compilations = 0;
let files = 0;
let period = 0;

/** @type {(method: string, parameters?: object) => any} */
function send(method, parameters = {}) {
  if (!session) {
    session = new inspector.Session();
    session.connect();
    send("Profiler.enable");
  }
  let answer;
  // A session in the same thread answers at once.
  Reflect.apply(post, session, [method, parameters, (/** @type {unknown} */ _, /** @type {unknown} */ it) => (answer = it)]);
  if (!answer) throw new Error(`${method} failed`);
  return answer;
}

/** @param {unknown} url */
function sourceName(url) {
  const text = String(url ?? "").replace(/\?.*/, "");
  return text.startsWith("file:") || path.isAbsolute(text) ? projectFile(text) : undefined;
}

/** @param {string} name */
function script(name) {
  const known = scripts.get(name) ?? { texts: new Set(), functions: new Map() };
  scripts.set(name, known);
  return known;
}

/** @param {{ result: inspector.Profiler.ScriptCoverage[] }} taken */
function absorb({ result }) {
  for (const { url, functions } of result) {
    const name = sourceName(url);
    if (name === undefined) continue;
    const known = script(name).functions;
    for (const { functionName, ranges } of functions) {
      const { startOffset, endOffset, count } = ranges[0];
      const key = `${startOffset}-${endOffset}-${functionName}`;
      const periods = known.get(key)?.[3] ?? [];
      if (count > 0 && periods[periods.length - 1] !== period) periods.push(period);
      known.set(key, [startOffset, endOffset, functionName, periods]);
    }
  }
}

function start() {
  send("Profiler.startPreciseCoverage", { callCount: false, detailed: false });
  owner = "recorder";
}

/** Has every function reported again when it next runs, and tells whether that could be done. */
function startPeriod() {
  if (owner !== "recorder") return false;
  absorb(send("Profiler.takePreciseCoverage"));
  send("Profiler.stopPreciseCoverage");
  start();
  period += 1;
  return true;
}

/** Makes all that has run so far a part of the next test file's first period. */
function mergePeriods() {
  for (const { functions } of scripts.values()) {
    for (const [, , , periods] of functions.values()) periods.splice(0, Infinity, ...(periods.length > 0 ? [0] : []));
  }
  period = 0;
}

/**
 * Notes that `text` is about to be compiled, and gives the text to compile.
 * @type {(text: string, url: unknown) => string}
 */
function compiling(text, url) {
  const name = sourceName(url);
  if (name === undefined) return text;
  script(name).texts.add(text);
  modules.add(url);
  if (owner === "project") return text;
  if (owner === "nobody") start();
  // With the same text, V8 could reuse functions that it has already reported.
  compilations += 1;
  return `${text}\n//${compilations}`;
}

/** @param {any[]} parameters Those of `Session.post`. */
function listen(parameters) {
  const [method] = parameters;
  if (method === "Profiler.startPreciseCoverage") {
    if (owner === "recorder") absorb(send("Profiler.takePreciseCoverage"));
    owner = "project";
  } else if (method === "Profiler.stopPreciseCoverage") {
    owner = "nobody";
  } else if (method === "Profiler.takePreciseCoverage") {
    const callback = parameters.pop();
    parameters.push((/** @type {unknown} */ error, /** @type {any} */ taken) => {
      if (taken) absorb(taken);
      if (taken) waiting.splice(0).forEach((action) => action());
      callback(error, taken);
    });
  }
}

/** @param {(scope: object) => void} onCompile Takes the global object of each script that is compiled. */
function watch(onCompile) {
  const optionsPlaces = { Script: 1, SourceTextModule: 1, runInThisContext: 1, runInContext: 2, compileFunction: 2 };
  for (const [name, place] of Object.entries(optionsPlaces)) {
    wrap(vm, name, (parameters) => {
      const options = parameters[place];
      onCompile(name === "runInContext" ? parameters[1] : globalThis);
      parameters[0] = compiling(parameters[0], options?.filename ?? options?.identifier);
    });
  }
  wrap(inspector.Session.prototype, "post", listen);
}

/**
 * Saves a compiled text for rulehook, which reads its source map, and gives the file's name.
 * @param {string} text
 */
function save(text) {
  const name = `${createHash("sha1").update(text).digest("hex")}.compiled`;
  const place = path.join(__dirname, name);
  if (!existsSync(place)) {
    const draft = `${place}-${process.pid}-${require("node:worker_threads").threadId}`;
    writeFileSync(draft, text);
    renameSync(draft, place);
  }
  return name;
}

/**
 * Calls `action` once all that has run so far can be collected.
 * @param {() => void} action
 */
function whenCounted(action) {
  if (owner === "project") waiting.push(action);
  else action();
}

function collect() {
  if (owner === "recorder") absorb(send("Profiler.takePreciseCoverage"));
  // A custom environment or transformer is loaded by Node, and may only hold values.
  for (const file of Object.keys(require.cache).filter((it) => !it.includes("node_modules"))) {
    const name = projectFile(file);
    // Under Jest, a test has a `require` of its own, so a manifest here was read for the configuration.
    if (name !== undefined && !(process.env.JEST_WORKER_ID && name.endsWith("package.json"))) script(name);
  }
  const describe = (/** @type {[string, Script]} */ [file, { texts, functions }]) => ({
    file,
    compiled: texts.size === 1 ? save([...texts][0]) : undefined,
    functions: [...functions.values()],
  });
  return { scripts: [...scripts].map(describe) };
}

/** Forgets the scripts of a test file that shares none with the next. */
function reset() {
  for (const [name, { texts }] of scripts) {
    // What Node itself loaded stays loaded, and V8 will not report it again.
    if (texts.size > 0) scripts.delete(name);
  }
  files += 1;
  if (owner === "recorder" && files % MAX_FILES_PER_START === 0) {
    send("Profiler.stopPreciseCoverage");
    owner = "nobody";
  }
}

module.exports = { collect, mergePeriods, reset, startPeriod, watch, whenCounted };
