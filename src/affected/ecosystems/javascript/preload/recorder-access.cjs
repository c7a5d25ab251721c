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
  /node_modules[\\/](jest-(runtime|resolve|runner|config|message-util)|@jest[\\/](transform|core|reporters)|source-map-support|vite-node)[\\/]/;
const NODE_LOADER = /^node:internal[\\/]modules[\\/]/;
/** The frames through which a loader runs a module's own code. */
const EXECUTOR = /_execModule|Module\._compile|ModuleJob\w*\.run/;
const VITE = /node_modules[\\/](vite|vitest)[\\/]/;
/** Vite runs the project's configuration from a temporary copy. */
const VITE_CONFIGURATION = /\.timestamp-/;
const PACKAGE = /^.*?[\\/]node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/;
const CRAWLER = /node_modules[\\/]jest-haste-map[\\/]/;

// Tests may replace any of these with a mock, which must not count the recorder's calls.
const { cwd } = process;
const { extname, resolve } = path;
const realpath = fs.realpathSync.native;
const prefix = realpath(request.root) + path.sep;
const read = new Set();
const listed = new Set();
const shared = new Set();
/** The files that were compiled for the current test file. Until there is one, no test code runs. */
const modules = new Set();
/** The files that Node loaded itself for a test. They stay loaded, and have no probes. */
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
  return text.startsWith("file:") ? fileURLToPath(text) : resolve(cwd(), text);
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

/** The calls in progress outside the recorder and `fs`, innermost first. */
function frames() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, all) => all;
  const all = /** @type {NodeJS.CallSite[]} */ (/** @type {unknown} */ (new Error().stack));
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return all.filter((frame) => ![__filename, "node:fs", ""].includes(frame.getFileName() ?? ""));
}

/**
 * On whose behalf the call in progress is made. A set-up is the project's own code outside the tests.
 * @returns {"test" | "set-up" | "node" | "jest-runtime" | "loader" | "crawler"}
 */
function caller() {
  const isInTest = modules.size > 0;
  const all = frames();
  if (NODE_LOADER.test(all[0]?.getFileName() ?? "")) return "node";
  for (const frame of all) {
    const file = frame.getFileName() ?? "";
    if (CRAWLER.test(file)) return "crawler";
    if (LOADER.test(file) || NODE_LOADER.test(file)) {
      if (isInTest && EXECUTOR.test(String(frame))) break;
      return frame === all[0] && file.includes("jest-runtime") ? "jest-runtime" : "loader";
    }
    if (isInTest && modules.has(file)) break;
    if (isInTest) continue;
    if (VITE_CONFIGURATION.test(file) || projectFile(file)) return "set-up";
    if (VITE.test(file)) break;
  }
  return isInTest ? "test" : "loader";
}

/** @param {string} name */
function isSource(name) {
  return request.sourceExtensions.includes(extname(name).slice(1));
}

/**
 * @typedef {object} Options
 * @property {boolean} runsTests Whether tests run in this process.
 * @property {(record: Record<string, string>) => void} onShared Takes each use of a file that is for all tests.
 * @param {Options} options
 */
function watch({ runsTests, onShared }) {
  /** @type {(kind: string, name: string) => void} */
  const share = (kind, name) => {
    if (!shared.has(kind + name)) onShared({ [kind]: name });
    shared.add(kind + name);
  };
  /** @type {(operation: string, file: unknown) => void} */
  const note = (operation, file) => {
    const name = projectFile(file);
    const used = operation === "list" ? listed : read;
    if (name === undefined || used.has(name)) return;
    const by = caller();
    const isData = operation === "read" && !isSource(name);
    if (by === "test" || (by === "jest-runtime" && isData)) {
      // Jest reads a JSON module anew for each test file, but keeps its settings for all of them.
      used.add(name);
    } else if (by === "set-up") {
      share(operation === "list" ? "listedInSetUp" : "readInSetUp", name);
    } else if (by === "node" && operation === "read") {
      // Under Jest, a test has a `require` of its own, so a manifest here was read for the configuration.
      const isSetUp = modules.size === 0 || (process.env.JEST_WORKER_ID && name.endsWith("package.json"));
      if (isSetUp) share("readInSetUp", name);
      else loaded.add(name);
    } else if (by === "loader" && isData) {
      share("readByRunner", name);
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
  return { read: [...read], listed: [...listed], loaded: [...loaded], isOpaque };
}

function reset() {
  read.clear();
  listed.clear();
  modules.clear();
  isOpaque = false;
}

module.exports = { absolute, collect, modules, projectFile, request, reset, watch, wrap };
