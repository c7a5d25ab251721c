// Notes which blocks of the project's code run, by adding probes to each module as the runner compiles it.
//
// V8's own coverage would slow the runner and every library too, and takes too long to read after each test.
const { spawnSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { isAbsolute, join } = require("node:path");
const threads = require("node:worker_threads");
const vm = require("node:vm");
const { modules, projectFile, request, wrap } = require("./recorder-access.cjs");

/**
 * @typedef {"script" | "functionbody" | "module"} Form
 * @typedef {[offset: number, kind: keyof typeof SYNTAX, probe: number]} Insertion
 *
 * @typedef {object} Script One compiled form of a file.
 * @property {string} file
 * @property {{ name: string, form: Form }} compiled
 * @property {Uint8Array} flags The probes that have fired in this period.
 * @property {Record<number, number[]>} fired The earlier periods in which each probe fired.
 * @property {{ offset: number, length: number }[]} inserted
 */

/** The global through which a module gets its flags. */
const GLOBAL = "__rulehook";
/** Stands before each insertion. */
const MARK = "/*rulehook*/";
const INSERTED = /\/\*rulehook\*\/(?:\)|;var .*?\}|.*?=1[;,])/g;
const PROBE = /_rh(\w+)_\(\)\)\[(\d+)\]/;

/**
 * The text of each kind of insertion. The declaration is hoisted, since an import cycle may call a function early.
 * @type {Record<"declaration" | "statement" | "open" | "close", (id: string, probe: string) => string>}
 */
const SYNTAX = {
  declaration: (id) =>
    `;var _rh${id};function _rh${id}_(){return _rh${id}=typeof ${GLOBAL}=="function"?${GLOBAL}("${id}"):[]}`,
  statement: (_, probe) => `;${probe};`,
  open: (_, probe) => `(${probe},`,
  close: () => ")",
};

// Tests may replace any of these with a mock.
const { existsSync, readFileSync, renameSync, writeFileSync } = fs;
const { parse, stringify } = JSON;
/** @type {Map<string, Script>} */
const scripts = new Map();
let period = 0;

/** @param {string} text */
function digest(text) {
  return createHash("sha1").update(text).digest("hex").slice(0, 12);
}

/** @type {(place: string, text: string) => void} */
function save(place, text) {
  const draft = `${place}-${process.pid}-${threads.threadId}`;
  writeFileSync(draft, text);
  renameSync(draft, place);
}

/**
 * Asks rulehook, which has a parser. The last answer for each file is kept.
 * @type {(script: Pick<Script, "file" | "compiled">, text: string) => Insertion[]}
 */
function findInsertions({ file, compiled }, text) {
  const place = join(request.cache, digest(file));
  const key = `${request.version} ${compiled.name}\n`;
  const kept = existsSync(place) ? readFileSync(place, "utf8") : "";
  if (kept.startsWith(key)) return parse(kept.slice(key.length));
  const input = stringify([compiled.form, text]);
  const { stdout } = spawnSync(request.program, ["probes"], { input, encoding: "utf8", maxBuffer: Infinity });
  const insertions = parse(stdout);
  save(place, key + stdout);
  return insertions;
}

/** @param {unknown} url */
function sourceName(url) {
  const text = String(url ?? "").replace(/\?.*/, "");
  return text.startsWith("file:") || isAbsolute(text) ? projectFile(text) : undefined;
}

/** @type {(text: string, url: unknown, form: Form) => string} */
function withProbes(text, url, form) {
  const file = sourceName(url);
  if (file === undefined) return text;
  modules.add(url);
  const id = digest(file + form + text);
  const compiled = { name: `${id}.compiled`, form };
  if (!existsSync(join(__dirname, compiled.name))) save(join(__dirname, compiled.name), text);

  const insertions = findInsertions({ file, compiled }, text);
  const inserted = [];
  let [result, start] = ["", 0];
  for (const [offset, kind, probe] of insertions) {
    // The text may end in a comment.
    const newline = kind === "declaration" && offset === text.length ? "\n" : "";
    const code = newline + MARK + SYNTAX[kind](id, `(_rh${id}||_rh${id}_())[${probe}]=1`);
    result += text.slice(start, offset) + code;
    inserted.push({ offset: result.length - code.length, length: code.length });
    start = offset;
  }
  const flags = new Uint8Array(insertions.length);
  if (!scripts.has(id)) scripts.set(id, { file, compiled, flags, fired: {}, inserted });
  return result + text.slice(start);
}

/**
 * Takes the probes out of a function's source text. Whoever reads that text depends on all its blocks.
 * @param {string} text
 */
function withoutProbes(text) {
  return text.replace(INSERTED, (code) => {
    const [, id, probe] = PROBE.exec(code) ?? [];
    scripts.get(id)?.flags.fill(1, Number(probe), Number(probe) + 1);
    return "";
  });
}

/** @type {(scope: object, prototype: typeof Function.prototype) => void} */
function prepareRealm(scope, prototype) {
  const value = (/** @type {string} */ id) => scripts.get(id)?.flags ?? [];
  Object.defineProperty(scope, GLOBAL, { value, configurable: true, writable: true });
  prototype.toString = new Proxy(prototype.toString, {
    apply: (target, self, parameters) => withoutProbes(Reflect.apply(target, self, parameters)),
  });
}

/**
 * Gives the project's own V8 coverage the offsets that it would have had without probes.
 * @param {{ result: import("node:inspector").Profiler.ScriptCoverage[] }} taken
 */
function restoreOffsets({ result }) {
  const byFile = new Map([...scripts.values()].map((script) => [script.file, script.inserted]));
  for (const script of result) {
    const inserted = byFile.get(sourceName(script.url) ?? "");
    if (!inserted) continue;
    const restore = (/** @type {number} */ at) =>
      inserted.reduce((rest, { offset, length }) => rest - Math.min(Math.max(at - offset, 0), length), at);
    for (const entry of script.functions) {
      entry.ranges = entry.ranges
        .map((it) => ({ ...it, startOffset: restore(it.startOffset), endOffset: restore(it.endOffset) }))
        .filter((it) => it.startOffset < it.endOffset);
    }
    script.functions = script.functions.filter((entry) => entry.ranges.length > 0);
  }
}

/** @param {(scope: object) => void} onCompile Takes the global object of each script that is compiled. */
function watch(onCompile) {
  /** @type {[name: string, optionsPlace: number, form: Form][]} */
  const compilers = [
    ["Script", 1, "script"],
    ["runInThisContext", 1, "script"],
    ["runInContext", 2, "script"],
    ["compileFunction", 2, "functionbody"],
    ["SourceTextModule", 1, "module"],
  ];
  const { createContext, runInContext } = vm;
  for (const [name, place, form] of compilers) {
    wrap(vm, name, (parameters) => {
      onCompile(name === "runInContext" ? parameters[1] : globalThis);
      parameters[0] = withProbes(parameters[0], parameters[place]?.filename ?? parameters[place]?.identifier, form);
    });
  }
  prepareRealm(globalThis, Function.prototype);
  vm.createContext = (...parameters) => {
    const context = createContext(...parameters);
    if (Object.isExtensible(context)) prepareRealm(context, runInContext("(() => {}).__proto__", context));
    return context;
  };
  wrap(require("node:inspector").Session.prototype, "post", (parameters) => {
    if (parameters[0] !== "Profiler.takePreciseCoverage") return;
    const callback = parameters.pop();
    parameters.push((/** @type {unknown} */ error, /** @type {any} */ taken) => {
      if (taken) restoreOffsets(taken);
      callback(error, taken);
    });
  });
}

function endPeriod() {
  for (const { flags, fired } of scripts.values()) {
    for (let probe = flags.indexOf(1); probe >= 0; probe = flags.indexOf(1, probe + 1)) {
      flags[probe] = 0;
      (fired[probe] ??= []).push(period);
    }
  }
  period += 1;
}

/** Gives what has run, and starts again with the first period. */
function collect() {
  endPeriod();
  period = 0;
  const collected = [...scripts.values()].map(({ file, compiled, fired }) => ({ file, compiled, fired }));
  // The next test file may get the same modules, with all that has run in them so far.
  for (const script of scripts.values()) {
    for (const probe of Object.keys(script.fired)) script.flags[Number(probe)] = 1;
    script.fired = {};
  }
  return collected;
}

module.exports = { collect, endPeriod, reset: () => scripts.clear(), watch };
