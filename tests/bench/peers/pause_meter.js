// Spins 50 JavaScript frames deep and times its own pauses, as targets/pause_meter.c does.
// It ends by itself once they stop, since a signal handler cannot run while it spins.
const fs = require('fs');
const SHORTEST_GAP_MS = 0.003;
const pauses = [];

// Of this thread alone: the collector's threads switch too.
function voluntarySwitches() {
  return /^voluntary_ctxt_switches:\s*(\d+)/m.exec(fs.readFileSync('/proc/thread-self/status', 'latin1'))[1];
}

function watchClock() {
  fs.writeSync(1, 'ready\n');
  let switches = voluntarySwitches();
  let lastPause = Infinity;
  for (let before = performance.now(), after; !(pauses.length > 50 && before - lastPause > 100); before = after) {
    after = performance.now();
    if (after - before > SHORTEST_GAP_MS) {
      const latest = voluntarySwitches();
      if (latest !== switches) {
        pauses.push(after - before);
        lastPause = after;
      }
      switches = latest;
      after = performance.now();
    }
  }
}

function descend(depth) {
  return 1 + (depth > 1 ? descend(depth - 1) : watchClock());
}

process.on('SIGTERM', () => {});
descend(50);
pauses.sort((a, b) => a - b);
console.log(JSON.stringify({ count: pauses.length, median_ns: pauses[pauses.length >> 1] * 1e6 }));
fs.rmSync(`/tmp/perf-${process.pid}.map`);
