import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Bias KIND [MILLISECONDS] spends its time in code that the JVM describes only with a flag, or not
 * at all. The next code that it does describe is in label(), which does next to nothing.
 *
 *   mix     arithmetic in the inlined method mix()
 *   zero    the clearing of an array in the inlined method zero()
 *   square  arithmetic in squareAndLabel() itself
 *
 * Without a time, it prints "idle" after some work, and works again for each byte of input.
 * With -Dawait=true, it first waits for DebugNonSafepoints, so that no test depends on a race.
 */
public class Bias {
    static Bias[] labels = {new Bias(), new Bias()};
    static String shown;
    static int[] array;
    static int seed;

    String text = "label";

    static int mix(int x) {
        return ((x * 31 + 1) / 7 * 37 + 2) / 11 * 41;
    }

    static int[] zero(int length) {
        return new int[length];
    }

    /** The tests keep this from being inlined, so that label() has a call. */
    static String keep(String text) {
        return text;
    }

    static String label(int x) {
        return keep(labels[x & 1].text);
    }

    static void mixAndLabel(int x) {
        for (int i = 0; i < 500; i++)
            x = mix(x);
        shown = label(seed = x);
    }

    static void zeroAndLabel(int x) {
        array = zero(500 + (x & 1));
        shown = label(x);
    }

    static void squareAndLabel(int x) {
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        x = x * x + 1; x = x * x + 2; x = x * x + 3; x = x * x + 4; x = x * x + 5; x = x * x + 6;
        shown = label(x);
        seed = x;
    }

    static void work(char kind, long milliseconds) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long end = clock.getCurrentThreadCpuTime() + milliseconds * 1_000_000;
        do {
            for (int i = 0; i < 2000; i++) {
                if (kind == 'm')
                    mixAndLabel(seed + i);
                else if (kind == 'z')
                    zeroAndLabel(i);
                else
                    squareAndLabel(seed);
            }
        } while (clock.getCurrentThreadCpuTime() < end);
    }

    public static void main(String[] arguments) throws Exception {
        char kind = arguments[0].charAt(0);
        if (Boolean.getBoolean("await")) {
            HotSpotDiagnosticMXBean options =
                ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
            while (options.getVMOption("DebugNonSafepoints").getValue().equals("false"))
                Thread.sleep(10);
        }
        if (arguments.length > 1) {
            work(kind, Long.parseLong(arguments[1]));
            return;
        }
        do {
            work(kind, 600);
            System.out.println("idle");
        } while (System.in.read() >= 0);
    }
}
