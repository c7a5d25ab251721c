// node pack.mjs BINARY DIRECTORY
// Writes two tarballs to DIRECTORY: this machine's binary, and the main package that picks one.

import { execSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fileURLToPath } from "node:url";

const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];

const [binary, destination] = process.argv.slice(2).map((argument) => path.resolve(argument));
const here = path.dirname(fileURLToPath(import.meta.url));
const checkout = path.join(here, "../..");
const metadata = execSync("cargo metadata --no-deps --format-version 1", { cwd: checkout, encoding: "utf8" });
const { version, description, license, keywords } = JSON.parse(metadata).packages[0];

// Trusted publishing wants each package to name the repository that it was built from.
const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: slug } = process.env;
const repository = slug && { type: "git", url: `git+${server}/${slug}.git` };

/**
 * Packs `manifest` with `files`, which maps paths in the package to their sources.
 * @type {(manifest: Record<string, unknown>, files: Record<string, string>) => void}
 */
function pack(manifest, files) {
  const stage = fs.mkdtempSync(path.join(os.tmpdir(), "rulehook-npm-"));
  try {
    for (const [name, source] of Object.entries({ ...files, LICENSE: path.join(checkout, "LICENSE") })) {
      fs.cpSync(source, path.join(stage, name), { recursive: true });
    }
    // Yarn would otherwise keep the package in a zip file, from which nothing can be executed.
    const whole = { ...manifest, version, license, repository, preferUnplugged: true };
    fs.writeFileSync(path.join(stage, "package.json"), `${JSON.stringify(whole, null, 2)}\n`);
    const tarball = execSync("npm pack --silent", { cwd: stage, encoding: "utf8" }).trim();
    fs.copyFileSync(path.join(stage, tarball), path.join(destination, tarball));
  } finally {
    fs.rmSync(stage, { recursive: true });
  }
}

const platform = `${process.platform}-${process.arch}`;
if (!PLATFORMS.includes(platform)) {
  throw new Error(`the main package has no entry for ${platform}: add it to PLATFORMS and to bin/rulehook`);
}

pack(
  {
    name: `rulehook-${platform}`,
    description: `The rulehook binary for ${platform}`,
    os: [process.platform],
    cpu: [process.arch],
  },
  { [`bin/${path.basename(binary)}`]: binary },
);

pack(
  {
    name: "rulehook",
    description,
    keywords,
    bin: { rulehook: "bin/rulehook" },
    scripts: { postinstall: "node install.cjs" },
    optionalDependencies: Object.fromEntries(PLATFORMS.map((name) => [`rulehook-${name}`, version])),
  },
  {
    bin: path.join(here, "bin"),
    "install.cjs": path.join(here, "install.cjs"),
    "README.md": path.join(checkout, "README.md"),
  },
);
