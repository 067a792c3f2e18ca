// Matches regular expressions: `regexps.js MODE`. It prints "idle" when it is ready, and
// works for each line of its input. All modes need --expose-gc.
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const narrow = "ab ".repeat(3000);
const wide = "a€ ".repeat(3000);

function runFor(milliseconds, work) {
  const cpu = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000;
  for (const end = cpu() + milliseconds; cpu() < end;) work();
}

// V8's cache of compilations drops what has outlived two collections.
function age() {
  for (let i = 0; i < 4; i++) gc();
}

function several() {
  const old = [/[a-c]+\d/g, /(\w+)é+€\n😀/diu, new RegExp("\\w+[/]/\n\\\n\t\x1b\0\u2028"),
               new RegExp(`(a|b)+${"cd".repeat(2500)}`)];
  let young;
  age();
  return () => {
    young ??= new RegExp("\\w+young", "ms");
    for (const regexp of [...old, young])
      runFor(100, () => regexp.test(narrow) || regexp.test(wide));
  };
}

// Each expression is dropped, and the next may get its addresses. spans.json says when each ran.
function churn() {
  const spans = [];
  return () => {
    for (let i = 0; i < 12; i++) {
      const start = Number(process.hrtime.bigint());
      const regexp = new RegExp(`\\w+r${100 + spans.length}`);
      regexp.test(narrow);
      if (i % 2) age();
      runFor(100, () => regexp.test(narrow));
      spans.push([start, Number(process.hrtime.bigint())]);
      age();
    }
    fs.writeFileSync("spans.json", JSON.stringify(spans));
  };
}

// `large MEGABYTES MILLISECONDS`: the expression is made after that much of other objects.
function large() {
  globalThis.ballast = Array.from({ length: process.argv[3] * 128 }, () => Array(1024).fill(narrow));
  const regexp = new RegExp("\\w+late");
  age();
  return () => runFor(Number(process.argv[4]), () => regexp.test(narrow));
}

function worker() {
  return () => new Promise(done => new Worker(__filename, { workerData: "several" }).on("exit", done));
}

async function main() {
  const work = { several, churn, large, worker }[workerData ?? process.argv[2]]();
  if (!isMainThread) return work(), work();
  console.log("idle");
  for await (const _ of require("readline").createInterface({ input: process.stdin })) {
    await work();
    console.log("idle");
  }
}

main();
