// Attaches to Vitest 1 and later, by adding a reporter to its command line.
const path = require("node:path");
const session = require("./session.cjs");

exports.attach = () => {
  const { argv } = process;
  if (["bench", "init", "list"].includes(argv[2])) return session.detach();
  session.start("vitest");
  if (["watch", "dev"].includes(argv[2])) argv[2] = "run";
  // `--update` stays, since CI writes no missing snapshot without it. The reporter keeps it from changing others.
  session.removeOptions(/^(-w|--watch|--run|--ui|--open)$/);
  session.removeOptions(/^--bail$/, /^\d+$/);
  const reporter = path.join(__dirname, "vitest-reporter.mjs");
  const options = ["--run", `--bail=${Number(session.request.bail)}`, `--reporter=${reporter}`];
  if (session.isPartial && !session.request.needsCoverage) {
    session.removeOptions(/^--(no-)?coverage(\.enabled)?$/);
    options.push("--coverage.enabled=false");
  }
  argv.splice(argv.includes("--") ? argv.indexOf("--") : argv.length, 0, ...options);
};
