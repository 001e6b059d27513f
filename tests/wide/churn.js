// Makes and drops functions, so that V8 reuses their addresses. The names that `runEven` calls
// begin with `even`, and those of `runOdd` with `odd`; each holds a semicolon and a newline.
const make = (name) =>
  eval(`({ ${JSON.stringify(name)}(x) {
    for (let i = 0; i < 20000; i++) x = (x * 31 + i) & 0xffff;
    return x;
  } })`)[name];

function runEven(work) {
  for (let i = 0; i < 50; i++) work(i);
}

function runOdd(work) {
  for (let i = 0; i < 50; i++) work(i);
}

console.log("ready");
for (let turn = 0; ; turn++) {
  runEven(make(`even;\n${turn}x`));
  runOdd(make(`odd;\n${turn}x`));
  if (turn % 5 === 0) gc();
}
