// ts-jest checks each file's types as it compiles it. This compiles what a test file would load, and runs none of it.
// It goes through Jest's own transform cache, so it finds just what a run of that file would find.
const { createRequire } = require("node:module");
const session = require("./session.cjs");

/** @typedef {{ path: string, context: { config: any, resolver: unknown, hasteFS: unknown } }} Test */

const sources = session.request.checkedSources?.map(session.realPath);
let core = "";

/** @param {string} file A file of `@jest/core`, from which Jest's other packages can be loaded. */
exports.setCore = (file) => {
  core = file;
};

/**
 * Gives a function that throws if a file, or one that it imports, does not compile in this Jest project.
 * @param {Test["context"]} context
 */
async function compilerFor({ config, resolver, hasteFS }) {
  const load = createRequire(core);
  const { DependencyResolver } = load("jest-resolve-dependencies");
  const imports = new DependencyResolver(resolver, hasteFS);
  const transformer = await load("@jest/transform").createScriptTransformer(config);
  const options = {
    instrument: false,
    collectCoverage: false,
    isInternalModule: false,
    supportsDynamicImport: "SourceTextModule" in require("node:vm"),
    supportsExportNamespaceFrom: false,
    supportsStaticESM: false,
    supportsTopLevelAwait: false,
  };
  const compiled = new Set();
  return (/** @type {string} */ test) => {
    const files = new Set([...config.setupFiles, ...config.setupFilesAfterEnv, test]);
    for (const file of files) {
      if (compiled.has(file) || /node_modules|\.json$/.test(file)) continue;
      if (sources?.includes(file) ?? true) transformer.transform(file, options);
      for (const imported of imports.resolve(file)) files.add(imported);
    }
    for (const file of files) compiled.add(file);
  };
}

/**
 * The test files that have to run, since the check failed or could not be made. The run reports the error.
 * @param {Test[]} tests
 */
exports.findBroken = async (tests) => {
  const compilers = new Map();
  /** @type {Set<Test>} */
  const broken = new Set();
  for (const test of tests) {
    try {
      if (!compilers.has(test.context)) compilers.set(test.context, await compilerFor(test.context));
      compilers.get(test.context)(test.path);
    } catch {
      broken.add(test);
    }
  }
  return broken;
};
