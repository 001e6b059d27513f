/** Busy in outer, middle and inner. It is ready once they have run often enough to be compiled. */
public class Chain {
    static volatile int sink;

    static int inner(int x) {
        for (int i = 0; i < 2000; i++)
            x = x * 31 + (x >>> 7) + i;
        return x;
    }

    static int middle(int x) { return inner(x) + 1; }

    static int outer(int x) { return middle(x) + 1; }

    public static void main(String[] arguments) {
        for (long round = 0; round >= 0; round++) {
            sink = outer(sink);
            if (round == 30000)
                System.out.println("ready");
        }
    }
}
