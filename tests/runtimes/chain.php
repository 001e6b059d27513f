<?php
// Busy in outer, middle and inner.
function inner(int $x): int
{
    for ($i = 0; $i < 200000; $i++)
        $x = ($x * 31 + $i) & 0xffffff;
    return $x;
}
function middle(int $x): int { return inner($x) + 1; }
function outer(int $x): int { return middle($x) + 1; }

echo "ready\n";
for ($x = 1;;)
    $x = outer($x);
