// node registry.mjs DIRECTORY
// Serves the npm tarballs in DIRECTORY on loopback and prints the address, so that package managers
// pick the platform's package as they would from a real registry.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";

const [directory] = process.argv.slice(2);
const bodies = new Map();

const server = http.createServer((request, response) => {
  const body = bodies.get(request.url);
  response.writeHead(body ? 200 : 404).end(body ?? "{}");
});

server.listen(0, "127.0.0.1", () => {
  const address = `http://127.0.0.1:${server.address().port}`;
  for (const file of fs.readdirSync(directory).filter((name) => name.endsWith(".tgz"))) {
    const tarball = fs.readFileSync(path.join(directory, file));
    const manifest = JSON.parse(execFileSync("tar", ["-xzOf", file, "package/package.json"], { cwd: directory }));
    const { name, version } = manifest;
    const integrity = `sha512-${createHash("sha512").update(tarball).digest("base64")}`;
    const versions = { [version]: { ...manifest, dist: { tarball: `${address}/${file}`, integrity } } };
    bodies.set(`/${file}`, tarball);
    bodies.set(`/${name}`, JSON.stringify({ name, "dist-tags": { latest: version }, versions }));
  }
  console.log(address);
});
