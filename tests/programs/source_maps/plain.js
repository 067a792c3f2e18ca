// Functions of each form, for a minifier. A comment gives the name of each.
"use strict";

function spin(sum) { // name: spin
  for (let i = 0; i < 300; i++) sum = (sum * 31 + i) | 0; // the hot line
  return sum;
}

const banner = "größer 🙂";
const arrow = (sum) => spin(sum) + banner.length; // name: arrow
const assigned = function (sum) { // name: assigned
  return arrow(sum) + 1; // the call of arrow
};

function Legacy() {}
Legacy.prototype.method = function (sum) { // name: Legacy.method
  return assigned(sum) + 1;
};

class Counter {
  get total() { // name: get total
    return new Legacy().method(this.seed) + 1;
  }

  constructor(seed) { // name: Counter
    this.seed = seed;
    this.result = this.total;
  }
}

function main(milliseconds) { // name: main
  const end = process.cpuUsage().user + milliseconds * 1000;
  while (process.cpuUsage().user < end) {
    for (let i = 0; i < 500; i++) globalThis.last = new Counter(i);
  }
}

main(600);
