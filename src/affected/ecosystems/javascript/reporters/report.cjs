// What rulehook's reporters share: each result is one marked line of JSON on standard output.
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { stripVTControlCharacters } = require("node:util");

const DETAIL_LIMIT = 4000;

/** @param {object} event */
function line(event) {
  return `\n##rulehook ${JSON.stringify(event)}\n`;
}

/** @param {string} file */
function unitName(file) {
  const place = file.startsWith("file:") ? fileURLToPath(file) : file;
  return path.relative(process.cwd(), place).split(path.sep).join("/");
}

/**
 * The round trip through UTF-8 mends half a surrogate pair, which is not valid in JSON.
 * @param {unknown} text
 */
function plain(text) {
  return Buffer.from(stripVTControlCharacters(String(text)).slice(0, DETAIL_LIMIT)).toString();
}

/** @param {string} text */
function isForeignFrame(text) {
  return /^\s+at /.test(text) && /node_modules|node:|<anonymous>\)/.test(text);
}

/**
 * A failure in `file`. With no file it is the whole run's, and with no test the whole file's.
 * @type {(file: string | undefined, test: string, message: unknown, detail: unknown) => string}
 */
exports.failed = (file, test, message, detail) => {
  const lines = plain(detail).split("\n");
  return line({
    failed: {
      kind: test ? "test" : "setup",
      unit: file ? unitName(file) : "",
      test: plain(test),
      message: plain(message).split(/\n\s+at /)[0].trim(),
      detail: lines.filter((text) => !isForeignFrame(text)).join("\n"),
    },
  });
};

/** @type {(file: string, passed: string[]) => string} */
exports.finished = (file, passed) => line({ finished: { unit: unitName(file), passed } });
