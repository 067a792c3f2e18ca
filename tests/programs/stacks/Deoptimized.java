/**
 * outer is compiled with middle inlined, on the assumption that Step has no subclass. last() then
 * loads one, so the JVM marks the frame of outer for deoptimisation while last() still runs. That
 * happens once it has printed "idle" and has got a byte of input.
 */
public class Deoptimized {
    static class Step {
        void middle(boolean isLast) throws Exception {
            inner(isLast);
        }
    }

    static class OtherStep extends Step {
        void middle(boolean isLast) {
        }
    }

    static Step step = new Step();
    static int sink;

    static void last() throws Exception {
        Class.forName("Deoptimized$OtherStep");
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end;) {
            for (int i = 1; i < 100_000; i++)
                sink = sink / i + i;
        }
    }

    /** The tests keep this from being inlined. */
    static void inner(boolean isLast) throws Exception {
        if (isLast)
            last();
    }

    static void outer(boolean isLast) throws Exception {
        step.middle(isLast);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 30_000; i++)
            outer(false);
        for (;;) {
            System.out.println("idle");
            if (System.in.read() < 0)
                return;
            outer(true);
            // The recorder learns of one caller in each round, so it needs a few more of them.
            Thread.sleep(500);
        }
    }
}
