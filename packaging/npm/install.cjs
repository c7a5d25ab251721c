// Puts the native binary in the place of bin/rulehook, so that no hook call starts Node.

const fs = require("node:fs");
const path = require("node:path");

const platformPackage = `rulehook-${process.platform}-${process.arch}`;
const executable = process.platform === "win32" ? "rulehook.exe" : "rulehook";

function findNative() {
  try {
    return require.resolve(`${platformPackage}/bin/${executable}`);
  } catch {
    console.error(
      `rulehook: the package ${platformPackage}, which holds the binary, is not installed.\n` +
        "Install rulehook again with its optional dependencies, or build it with cargo.",
    );
    process.exit(127);
  }
}

const native = findNative();
for (const name of new Set(["rulehook", executable])) {
  // A rename is whole for a hook that starts meanwhile, and leaves pnpm's shared store as it was.
  const target = path.join(__dirname, "bin", name);
  const copy = `${target}.${process.pid}`;
  fs.copyFileSync(native, copy);
  fs.chmodSync(copy, 0o755);
  fs.renameSync(copy, target);
}

// PowerShell prefers npm's .ps1 shim, which its default policy then refuses. Without that, it takes the .cmd one.
if (process.platform === "win32") {
  for (const shim of ["../../rulehook.ps1", "../.bin/rulehook.ps1"]) {
    fs.rmSync(path.join(__dirname, shim), { force: true });
  }
}
