// Calls many functions in turn for ever: crowd.js COUNT.
const sources = Array.from({ length: Number(process.argv[2]) },
  (_, i) => `function f${i}(x) { for (let k = 0; k < 200; k++) x = (x * ${i}) ^ k; return x; }`);
const functions = eval(`[${sources}]`);

for (let total = 0; ; ) total = functions.reduce((sum, each) => each(sum), total);
