/** main, outer, middle and leaf call each other in turn. mix is small enough to be inlined. */
public class Chain {
    static int sink;

    static int mix(int seed, int i) {
        return seed / (i | 1) * 31 + i;
    }

    static int leaf(int seed) {
        for (int i = 0; i < 300; i++)
            seed = mix(seed, i);
        return seed;
    }

    static void middle() {
        for (int i = 0; i < 1000; i++)
            sink += leaf(i);
    }

    static void outer(int rounds) {
        for (int i = 0; i < rounds; i++)
            middle();
    }

    public static void main(String[] arguments) {
        outer(Integer.parseInt(arguments[0]));
    }
}
