import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * Two virtual threads take turns on the one carrier of a custom scheduler. The callers left and
 * right stay frozen, and each leads to a spinning method of its own. It needs
 * --add-opens java.base/java.lang=ALL-UNNAMED.
 */
public class Scheduled {
    static long end;
    static int sink;

    static void spinLeft() {
        for (int i = 1; i < 100_000; i++)
            sink = sink / i + i;
    }

    static void spinRight() {
        for (int i = 1; i < 100_000; i++)
            sink = sink / i + i;
    }

    static void descend(int depth, boolean isLeft) {
        if (depth > 0)
            descend(depth - 1, isLeft);
        while (System.nanoTime() < end) {
            Thread.yield();
            if (isLeft)
                spinLeft();
            else
                spinRight();
        }
    }

    static void left() {
        descend(100, true);
    }

    static void right() {
        descend(100, false);
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService scheduler = Executors.newSingleThreadExecutor();
        Constructor<?> constructor = Class.forName("java.lang.ThreadBuilders$VirtualThreadBuilder")
            .getDeclaredConstructor(Executor.class);
        Method start = Class.forName("java.lang.Thread$Builder").getMethod("start", Runnable.class);

        constructor.setAccessible(true);
        Object builder = constructor.newInstance(scheduler);

        end = System.nanoTime() + 700_000_000;
        Thread left = (Thread) start.invoke(builder, (Runnable) Scheduled::left);
        Thread right = (Thread) start.invoke(builder, (Runnable) Scheduled::right);

        left.join();
        right.join();
        scheduler.shutdown();
    }
}
