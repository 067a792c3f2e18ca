// Keeps compiling functions, running them until they are optimized, and dropping them.
//   node churn.js [functions a second]
// SIGTERM makes it write how many there were to the file "count".
'use strict';

const rate = Number(process.argv[2] ?? 100);
let made = 0;

function makeOne() {
  const step = new Function(`return function churn${made}(n) {
    let sum = ${made};
    for (let i = 0; i < n; i++) sum = (Math.imul(sum, ${(made % 1000) + 3}) + i) | 0;
    return sum;
  }`)();
  for (let round = 0; round < 20; round++) step(1500);
  made++;
}

setInterval(() => {
  for (let i = 0; i < rate / 10; i++) makeOne();
}, 100);
setInterval(() => globalThis.gc?.(), 2000);
process.on('SIGTERM', () => {
  require('fs').writeFileSync('count', `${made}`);
  process.exit(0);
});
