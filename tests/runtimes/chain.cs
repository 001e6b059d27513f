// Busy in outer, middle and inner. Once optimised, middle and outer set no frame pointer.
using System.Runtime.CompilerServices;

static class Chain {
    static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int inner(int x) {
        for (int i = 0; i < 2000; i++)
            x = x * 31 + (x >> 7) + i;
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int middle(int x) => inner(x) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int outer(int x) => middle(x) + 1;

    static void Main() {
        System.Console.WriteLine("ready");
        for (;;)
            sink = outer(sink);
    }
}
