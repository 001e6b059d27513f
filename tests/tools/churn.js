// Keeps compiling new functions, and starting threads and processes.
const { Worker } = require('worker_threads');
const { execFileSync } = require('child_process');

let serial = 0;
console.log('ready');
setInterval(() => {
  const work = new Function(`return function work${serial++}(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s; }`)();
  work(1e6);
  if (serial % 50 === 0) new Worker('for (let n = 3e7; n--;);', { eval: true });
  if (serial % 20 === 0) execFileSync('perl', ['-MPOSIX', '-MSocket', '-e', '$s += $_ for 1..2e5']);
}, 20);
