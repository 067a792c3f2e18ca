// `lines.js MILLISECONDS`. The large constants give its bytecode instructions of all widths.
function callee(text) {
  return JSON.parse(text); // the call of parse
}

function hot(text) { // the start of hot
  let sum = 70000;
  sum += 300;
  for (let i = 0; i < 200; i++) {
    sum += callee(text).length; // the call of callee
  }
  return sum - 100000;
}

// The recorder may be slow to look up the last of its code.
setTimeout(() => {}, 200);

const text = JSON.stringify(Array.from({ length: 100 }, (_, i) => i));
const end = process.cpuUsage().user + process.argv[2] * 1000;
while (process.cpuUsage().user < end) hot(text);
