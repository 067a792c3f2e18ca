import java.util.ArrayList;
import java.util.List;

/**
 * Virtual MILLISECONDS runs two virtual threads. Each yields at the end of one of two call chains,
 * and then works for a while that varies. The JVM thaws only the inner frames, so the others stay in
 * the heap meanwhile. It prints each of the chains as the JVM gives it, from the innermost caller on.
 */
public class Virtual {
    static volatile Object garbage;
    static boolean prints;
    static int sink;

    static void spin(long microseconds) {
        for (long end = System.nanoTime() + microseconds * 1000; System.nanoTime() < end;) {
            for (int i = 1; i < 2000; i++)
                sink = sink / i + i;
            garbage = new byte[2000];
        }
        if (prints)
            print(new Throwable().getStackTrace());
    }

    static void print(StackTraceElement[] frames) {
        StringBuilder text = new StringBuilder();
        for (int i = 1; frames[i].getClassName().equals("Virtual"); i++)
            text.append(" Virtual." + frames[i].getMethodName() + ":" + frames[i].getLineNumber());
        System.out.println(text);
    }

    static void leftEnd(long microseconds) {
        Thread.yield();
        spin(microseconds);
    }

    static void rightEnd(long microseconds) {
        Thread.yield();
        spin(microseconds);
    }

    static void left(int depth, long microseconds) {
        if (depth > 0)
            left(depth - 1, microseconds);
        else
            leftEnd(microseconds);
    }

    /** Some of its arguments are passed on the stack. */
    static void right(int depth, int a, int b, int c, int d, int e, int f, long microseconds) {
        if (depth > 0)
            right(depth - 1, b, c, d, e, f, a, microseconds);
        else
            rightEnd(microseconds);
    }

    static void both(long microseconds) {
        left(150, microseconds);
        right(100, 1, 2, 3, 4, 5, 6, microseconds);
    }

    static void task(long milliseconds) {
        long end = System.nanoTime() + milliseconds * 1_000_000;
        for (int round = 0; round == 0 || System.nanoTime() < end; round++)
            both(prints ? 0 : round % 50 == 0 ? 100_000 : round % 10 == 0 ? 5000 : 50);
    }

    static void run(int count, long milliseconds) throws Exception {
        List<Thread> threads = new ArrayList<>();
        Runnable task = () -> task(milliseconds);

        // All test programs are compiled for JDK 8.
        while (threads.size() < count)
            threads.add((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task));
        for (Thread thread : threads)
            thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        run(2, Long.parseLong(arguments[0]));
        prints = true;
        run(1, 0);
    }
}
