/** Spends its time in hot(), for as many milliseconds as the argument says or until stdin closes. */
public class Hot {
    static int step(int sum, int i) {
        return sum * 31 + i;
    }

    static int hot(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum = step(sum, i);
        }
        return sum;
    }

    static volatile int result;

    static void work(long milliseconds) {
        long end = System.nanoTime() + milliseconds * 1_000_000;
        for (int calls = 0; calls < 20_000 || System.nanoTime() < end; calls++) {
            result += hot(5000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 0) {
            work(Long.parseLong(arguments[0]));
            return;
        }
        do {
            work(500);
            System.out.println("idle");
        } while (System.in.read() >= 0);
    }
}
