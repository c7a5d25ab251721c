// Loads into each Node process of the project's test command, and attaches to the test runner among them.
const path = require("node:path");

const PACKAGE_MANAGER = /\/(npm-cli|pnpm|yarn)\.[cm]?js$/;
const INSTALL = /^(install|i|ci|add)$/;

function attach() {
  const session = require("./session.cjs");
  const main = process.argv[1] ? session.realPath(process.argv[1]).split(path.sep).join("/") : "";
  const mainPackage = main.match(/.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/)?.[1] ?? "";
  session.emit({ visited: session.unitName(process.cwd()) });
  if (session.request.checks.length > 0) require("./checks.cjs").postpone();

  if (process.execArgv.includes("--test")) {
    // Node's runner starts a process for each file, and the preload attaches to those.
  } else if (process.env.NODE_TEST_CONTEXT) {
    require("./node-test.cjs").attach(main);
  } else if (mainPackage === "vitest") {
    require("./vitest.cjs").attach();
  } else if (mainPackage === "mocha") {
    require("./mocha.cjs").attach(main);
  } else if (session.request.otherRunners.some((name) => mainPackage.split(/[@/]/).includes(name))) {
    session.detach();
  } else if (session.isTestFile(main) && !session.unitName(main).startsWith("scripts/")) {
    session.detach();
  } else if (PACKAGE_MANAGER.test(main) && INSTALL.test(process.argv[2])) {
    session.emit({ result: { void: "its test script installs packages, which rulehook never does" } });
    process.exit(1);
  } else {
    if (session.isPartial && ["nyc", "c8"].includes(mainPackage)) skipCoverageCheck();
    process.env.PATH = `${__dirname}${path.delimiter}${process.env.PATH}`;
    // Many programs start Jest as a library, react-scripts among them.
    require("./jest.cjs").attach();
  }
}

/** Thresholds are for the whole suite. */
function skipCoverageCheck() {
  if (process.argv[2] === "check-coverage") process.exit(0);
  require("./session.cjs").removeOptions(/^--(check-coverage|100)$/);
  process.argv.splice(process.argv[2] === "report" ? 3 : 2, 0, "--check-coverage=false");
}

// A daemon that the command started can outlive the run and its directory.
const isRunning = require("node:fs").existsSync(path.join(__dirname, "request.json"));
if (isRunning && require("node:worker_threads").isMainThread) attach();
