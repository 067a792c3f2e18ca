/**
 * In a virtual thread, task calls outer, and that calls middle. middle runs before(), yields, and
 * runs after(). The JVM then thaws only the inner frames, until they return.
 */
public class Virtual {
    static int sink;

    static void spin() {
        for (long end = System.nanoTime() + 200_000_000; System.nanoTime() < end;) {
            for (int i = 1; i < 100_000; i++)
                sink = sink / i + i;
        }
    }

    static void before() {
        spin();
    }

    static void after() {
        spin();
    }

    static void middle() {
        before();
        Thread.yield();
        after();
    }

    static void outer(int depth) {
        if (depth > 0)
            outer(depth - 1);
        else
            middle();
    }

    static void task() {
        outer(20);
    }

    public static void main(String[] arguments) throws Exception {
        Runnable task = Virtual::task;

        // All test programs are compiled for JDK 8.
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
    }
}
