// Compiles many functions, and then runs one of them hot: functions.js COUNT.
const sources = Array.from({ length: Number(process.argv[2]) },
  (_, i) => `function f${i}(x) { return (x * ${i}) ^ (x >> 3); }`);
let total = eval(`[${sources}]`).reduce((sum, compiled, i) => sum + compiled(i), 0);

function hottest(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

for (const start = Date.now(); Date.now() - start < 1000; ) total += hottest(1e5);
console.log(total !== 0 ? "ready" : "");
process.stdin.resume();
