// Busy in outer, middle and inner. It is ready once they have run often enough to be compiled.
function inner(x) {
    for (let i = 0; i < 2000; i++)
        x = (x * 31 + i) & 0xffffff;
    return x;
}
function middle(x) { return inner(x) + 1; }
function outer(x) { return middle(x) + 1; }

for (let round = 0, x = 1; ; round++) {
    x = outer(x);
    if (round === 20000)
        require('fs').writeSync(1, 'ready\n');
}
