import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Runs hot() for as many milliseconds of CPU time as the argument says, or until stdin closes. */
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
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + milliseconds * 1_000_000;
        do {
            for (int calls = 0; calls < 20_000; calls++) {
                result += hot(5000);
            }
        } while (clock.getCurrentThreadCpuTime() < end);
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
