%% Busy in outer, middle and inner. Each "+ 1" keeps a call from being a tail call.
-module(chain).
-export([main/0]).

main() -> io:format("ready~n"), loop().

loop() -> outer(1000), loop().
outer(N) -> middle(N) + 1.
middle(N) -> inner(N, 1) + 1.

inner(0, X) -> X;
inner(N, X) -> inner(N - 1, (X * 31 + N) band 16#ffffff).
