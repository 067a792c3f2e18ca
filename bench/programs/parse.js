// Parses a real parser's source with that parser: parse.js ACORN [SECONDS].
const path = require("path").resolve(process.argv[2]);
const acorn = require(path);
const source = require("fs").readFileSync(require.resolve(path), "utf8");

function count(node) {
  if (node === null || typeof node !== "object") return 0;
  return Object.values(node).reduce((sum, child) => sum + count(child), 1);
}

require("./turns")(() => count(acorn.parse(source, { ecmaVersion: "latest" })));
