// Notes the project's files that tests read, list or look for, and whether they start a process or a thread.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const threads = require("node:worker_threads");

/** @type {import("./session.cjs").Recording} */
const request = JSON.parse(fs.readFileSync(path.join(__dirname, "request.json"), "utf8")).recording;

/** The functions of `fs`, by what they learn about their first argument. */
const OPERATIONS = {
  read: ["readFile", "open", "createReadStream", "copyFile", "openAsBlob"],
  probe: ["exists", "access", "stat", "lstat", "realpath"],
  list: ["readdir", "opendir", "cp"],
};

/** The parts of a runner that find, compile and quote modules. What they read is not a test's data. */
const LOADER =
  /node_modules[\\/](jest-(runtime|resolve|runner|config|message-util)|@jest[\\/](transform|core|reporters)|source-map-support|vite-node)[\\/]|^node:internal[\\/]modules[\\/]/;
const PACKAGE = /^.*?[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/;
const NODE_LOADER = /^node:internal[\\/]modules[\\/]/;
const CRAWLER = /node_modules[\\/]jest-haste-map[\\/]/;

const realpath = fs.realpathSync.native;
const prefix = realpath(request.root) + path.sep;
const read = new Set();
const listed = new Set();
const shared = new Set();
/** The files that were compiled for the current test file. Until there is one, no test code runs. */
const modules = new Set();
/** The files that Node loaded itself, such as a custom environment. They stay loaded, and have no probes. */
const loaded = new Set();
let isOpaque = false;

/** @type {Map<string, string>} */
const packages = new Map();

/**
 * A package of the workspace may be reached through its link in `node_modules`.
 * @param {string} file
 */
function followPackageLink(file) {
  const link = file.match(PACKAGE)?.[0];
  if (!link) return file;
  if (!packages.has(link)) {
    try {
      packages.set(link, realpath(link));
    } catch {
      packages.set(link, link);
    }
  }
  return packages.get(link) + file.slice(link.length);
}

/** @param {unknown} file A path, a URL or a descriptor. */
function absolute(file) {
  const text = typeof file === "number" || file === undefined ? "" : String(file);
  if (!text || text.startsWith("node:")) return undefined;
  return text.startsWith("file:") ? fileURLToPath(text) : path.resolve(text);
}

/**
 * The name from the repository's root of a file that is the project's own.
 * @param {unknown} file A path or a URL.
 */
function projectFile(file) {
  const place = followPackageLink(absolute(file) ?? "") + path.sep;
  if (!place.startsWith(prefix)) return undefined;
  const parts = place.slice(prefix.length, -1).split(path.sep);
  return parts.includes("node_modules") || parts.includes(".git") ? undefined : parts.join("/");
}

/**
 * Lets `observe` see and change the arguments of each call of `owner[name]`.
 * @type {(owner: any, name: string, observe: (parameters: any[]) => void) => void}
 */
function wrap(owner, name, observe) {
  if (typeof owner[name] !== "function") return;
  const notify = (/** @type {any[]} */ parameters) => {
    try {
      observe(parameters);
    } catch {
      isOpaque = true;
    }
    return parameters;
  };
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, parameters) => Reflect.apply(target, self, notify(parameters)),
    construct: (target, parameters, kind) => Reflect.construct(target, notify(parameters), kind),
  });
}

/** The files of the calls in progress, innermost first. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, frames) => frames.map((frame) => frame.getFileName() ?? "");
  const files = /** @type {string[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return files;
}

/** @returns {"test" | "loader" | "crawler"} */
function caller() {
  for (const file of callers()) {
    if (CRAWLER.test(file)) return "crawler";
    if (LOADER.test(file)) return "loader";
    if (modules.has(file)) break;
  }
  return modules.size > 0 ? "test" : "loader";
}

/** Whether Node's own loader made the call in progress. */
function isReadByNode() {
  return NODE_LOADER.test(callers().find((file) => file !== __filename && file !== "node:fs" && file !== "") ?? "");
}

/** @param {string} name */
function isSource(name) {
  return request.sourceExtensions.includes(path.extname(name).slice(1));
}

/**
 * @typedef {object} Options
 * @property {boolean} runsTests Whether tests run in this process.
 * @property {(name: string) => void} onShared Takes each data file that the runner reads for all tests.
 * @param {Options} options
 */
function watch({ runsTests, onShared }) {
  /** @type {(operation: string, file: unknown) => void} */
  const note = (operation, file) => {
    const name = projectFile(file);
    const used = operation === "list" ? listed : read;
    if (name === undefined || used.has(name)) return;
    if (runsTests && operation === "read" && isReadByNode()) loaded.add(name);
    const mayBeSettings = operation === "read" && !isSource(name);
    if (modules.size === 0 && !mayBeSettings) return;
    const by = runsTests ? caller() : "loader";
    if (by === "test") {
      used.add(name);
    } else if (by === "loader" && mayBeSettings) {
      // Jest reads a JSON module anew for each test file, but keeps its settings for all of them.
      if (runsTests && /jest-runtime/.test(callers().find((it) => /node_modules/.test(it)) ?? "")) read.add(name);
      else if (!shared.has(name)) onShared(name);
      if (!read.has(name)) shared.add(name);
    }
  };
  for (const [operation, names] of Object.entries(OPERATIONS)) {
    for (const name of names) {
      const observe = (/** @type {unknown[]} */ [file]) => note(operation, file);
      wrap(fs, name, observe);
      wrap(fs, `${name}Sync`, observe);
      wrap(fs.promises, name, observe);
    }
  }
  if (!runsTests) return;

  const giveUp = () => {
    isOpaque ||= caller() === "test";
  };
  wrap(childProcess.ChildProcess.prototype, "spawn", giveUp);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) wrap(childProcess, name, giveUp);
  wrap(threads, "Worker", giveUp);
  wrap(fs, "glob", giveUp);
  wrap(fs, "globSync", giveUp);
  wrap(fs.promises, "glob", giveUp);
}

function collect() {
  for (const file of Object.keys(require.cache).filter((it) => !it.includes("node_modules"))) loaded.add(projectFile(file));
  // Under Jest, a test has a `require` of its own, so a manifest here was read for the configuration.
  const isUsed = (/** @type {string | undefined} */ name) => name && !(process.env.JEST_WORKER_ID && name.endsWith("package.json"));
  return { read: [...read], listed: [...listed], loaded: [...loaded].filter(isUsed), isOpaque };
}

function reset() {
  read.clear();
  listed.clear();
  modules.clear();
  isOpaque = false;
}

module.exports = { absolute, collect, modules, projectFile, request, reset, watch, wrap };
