// A node that is already running: `running.js MODE [FILE]`. It prints "idle", and works for each
// line of its input.
const fs = require("fs");
const { Worker, isMainThread, parentPort } = require("worker_threads");

function runFor(milliseconds, work) {
  const end = process.cpuUsage().user + milliseconds * 1000;
  while (process.cpuUsage().user < end) work();
}

function mix(sum) {
  for (let i = 0; i < 40; i++) sum = (sum * 31 + i) | 0; // the hot line
  return sum;
}

function hot() {
  let sum = 0;
  for (let i = 0; i < 5000; i++) sum = mix(sum); // the call of mix
  return sum;
}

function outer() {
  runFor(500, hot); // the call of runFor
}

// A large real program, whose functions go through all the tiers.
function parse() {
  const acorn = require(process.argv[3]);
  const source = fs.readFileSync(process.argv[3], "utf8");
  runFor(1500, () => acorn.parse(source, { ecmaVersion: 2022 }));
}

// Functions take turns at the same addresses. It notes when each one ran.
function churn() {
  const now = () => Number(process.hrtime.bigint());
  const spans = [];
  const kept = [];
  for (let k = 0; k < 40; k++) {
    const body = `let s = 0; for (let i = 0; i < 20000; i++) s = (s * 31 + i + ${k}) | 0; return s`;
    const made = new Function(`return function f${k}() { ${body} }`)();
    const start = now();
    runFor(30, made);
    spans.push([start, now()]);
    if (k % 7 === 0) kept.push(made);
    if (k % 4 === 0) global.gc();
  }
  fs.writeFileSync("spans.json", JSON.stringify(spans));
}

// Workers take turns at the same addresses, with code of the same size.
function relay(k = 0) {
  const body = "let s = 0; for (let i = 0; i < 20000; i++) s = (s * 31 + i) | 0; return s";
  const source = `function w${k}() { ${body} }
    for (const end = Date.now() + 250; Date.now() < end;) w${k}();`;
  if (k === 5) console.log("idle");
  else new Worker(source, { eval: true }).once("exit", () => relay(k + 1));
}

if (!isMainThread) {
  outer();
  parentPort.postMessage("done");
  setInterval(() => {}, 1000);
} else {
  const idle = () => console.log("idle");
  const inWorker = () => new Worker(__filename).once("message", idle).unref();
  const work = { outer, parse, churn }[process.argv[2]];
  const later = { worker: inWorker, relay: () => relay() }[process.argv[2]];
  process.stdin.on("data", later ?? (() => (work(), idle())));
  idle();
}
