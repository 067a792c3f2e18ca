// Runs a program's `round` for the seconds in its last argument, if that is a number. Otherwise each
// line of input gives some seconds, and is answered with the rounds a second.
module.exports = async function takeTurns(round) {
  async function work(seconds) {
    const start = performance.now();
    let rounds = 0;
    for (; performance.now() - start < 1000 * seconds; rounds++) await round();
    return (1000 * rounds) / (performance.now() - start);
  }

  if (Number(process.argv.at(-1))) await work(process.argv.at(-1));
  else {
    for await (const line of require("readline").createInterface(process.stdin)) {
      console.log(await work(line));
    }
  }
  process.exit();
};
