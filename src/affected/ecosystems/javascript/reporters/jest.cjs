// Reports to rulehook from Jest.
const { failed, finished } = require("./report.cjs");

/**
 * @typedef {{ status: string, fullName: string, failureMessages: string[] }} TestResult
 * @typedef {{ testFilePath: string, testExecError?: Error, failureMessage: string, testResults: TestResult[] }} FileResult
 */

module.exports = class Reporter {
  /** @type {(test: unknown, result: FileResult) => void} */
  onTestResult(_test, { testFilePath: file, testExecError, failureMessage, testResults }) {
    if (testExecError) {
      process.stdout.write(failed(file, "", testExecError.message || failureMessage, failureMessage));
    }
    for (const { status, fullName, failureMessages } of testResults) {
      const text = failureMessages.join("\n");
      if (status === "failed") process.stdout.write(failed(file, fullName, text, text));
    }
    process.stdout.write(finished(file, testResults.filter(({ status }) => status === "passed").map((it) => it.fullName)));
  }
};
