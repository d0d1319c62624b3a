// SPDX-License-Identifier: GPL-2.0
// Usage: sends_node.js HOST PORT FILE.  Checks what an echo server makes of FILE.
const [host, port, path] = process.argv.slice(2);
const sent = require("fs").readFileSync(path);
const socket = require("net").connect(Number(port), host, () => socket.end(sent));
const got = [];

process.exitCode = 1;
socket.on("data", (chunk) => got.push(chunk));
socket.on("end", () => {
	if (Buffer.concat(got).equals(sent))
		process.exitCode = 0;
});
