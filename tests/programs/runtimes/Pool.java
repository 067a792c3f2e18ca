import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CyclicBarrier;

/**
 * Runs three threads whose names differ only after the 15 bytes that the kernel keeps. Each prints
 * its id and its name. It then prints "idle", and works again for each byte of input.
 */
public class Pool {
    static final CyclicBarrier barrier = new CyclicBarrier(4);
    static volatile Object result;

    static void work() {
        try {
            Path id = Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName();
            System.out.write((id + " " + Thread.currentThread().getName() + "\n").getBytes("UTF-8"));
            for (var clock = ManagementFactory.getThreadMXBean();;) {
                barrier.await();
                long end = clock.getCurrentThreadCpuTime() + 60_000_000;
                while (clock.getCurrentThreadCpuTime() < end)
                    result = new int[1000];
                barrier.await();
            }
        } catch (Exception failure) {
            throw new RuntimeException(failure);
        }
    }

    public static void main(String[] arguments) throws Exception {
        // The JVM stores the second in Latin-1, and the third in UTF-16.
        for (String end : new String[] {"1", "gr\u00f6\u00dfe", "\u03c9"}) {
            Thread thread = new Thread(Pool::work, "order-processor-" + end);
            thread.setDaemon(true);
            thread.start();
        }
        do {
            barrier.await();
            System.gc();
            barrier.await();
            System.out.println("idle");
        } while (System.in.read() >= 0);
    }
}
