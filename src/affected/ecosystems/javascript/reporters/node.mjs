// Reports to rulehook from Node's own test runner.
import { resolve } from "node:path";
import report from "./report.cjs";

// A test that fails for these reasons has another test's failure behind it.
const SECONDARY = new Set(["subtestsFailed", "cancelledByParent"]);

/** @param {AsyncIterable<{ type: string, data: any }>} events The data differ by type and by release. */
export default async function* reporter(events) {
  const passed = new Map();
  const output = new Map();
  for await (const { type, data } of events) {
    if (!data?.file) continue;
    const file = data.file.startsWith("file:") ? data.file : resolve(data.file);
    // A file that has no tests, or that dies, is reported as a test of its own name.
    const isFile = resolve(data.name ?? "") === file;
    if (type === "test:stderr") {
      output.set(file, ((output.get(file) ?? "") + data.message).slice(-4000));
    } else if (type === "test:pass") {
      const hasRun = !data.skip && !data.todo && data.details?.type !== "suite";
      passed.set(file, [...(passed.get(file) ?? []), ...(hasRun ? [data.name] : [])]);
    } else if (type === "test:fail" && !data.todo && !SECONDARY.has(data.details.error?.failureType)) {
      const error = data.details.error?.cause ?? data.details.error;
      const detail = (isFile && output.get(file)) || error?.stack || String(error);
      const message = (isFile && detail.match(/^\w*Error\b.*/m)?.[0]) || error?.message || detail;
      passed.set(file, passed.get(file) ?? []);
      yield report.failed(file, isFile ? "" : data.name, message, detail);
    }
  }
  for (const [file, count] of passed) yield report.finished(file, count);
}
