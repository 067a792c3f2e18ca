// Parses a real parser's source with that parser: parse.js ACORN [SECONDS].
// Without SECONDS, each line of input gives some, and is answered with the rounds a second.
const path = require("path").resolve(process.argv[2]);
const acorn = require(path);
const source = require("fs").readFileSync(require.resolve(path), "utf8");

function count(node) {
  if (node === null || typeof node !== "object") return 0;
  return Object.values(node).reduce((sum, child) => sum + count(child), 1);
}

function work(seconds) {
  const start = performance.now();
  let rounds = 0;
  for (; performance.now() - start < 1000 * seconds; rounds++) {
    count(acorn.parse(source, { ecmaVersion: "latest" }));
  }
  return (1000 * rounds) / (performance.now() - start);
}

if (process.argv[3]) work(process.argv[3]);
else require("readline").createInterface(process.stdin).on("line", (s) => console.log(work(s)));
