import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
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
            Path id = Files.readSymbolicLink(Paths.get("/proc/thread-self")).getFileName();
            System.out.write((id + " " + Thread.currentThread().getName() + "\n").getBytes("UTF-8"));
            for (ThreadMXBean clock = ManagementFactory.getThreadMXBean();;) {
                barrier.await();
                long end = clock.getCurrentThreadCpuTime() + 60_000_000;
                while (clock.getCurrentThreadCpuTime() < end)
                    result = clock;
                barrier.await();
            }
        } catch (Exception failure) {
            throw new RuntimeException(failure);
        }
    }

    public static void main(String[] arguments) throws Exception {
        ArrayList<byte[]> garbage = new ArrayList<>();

        // The JVM stores the second in Latin-1, and the third in UTF-16.
        for (String end : new String[] {"1", "gr\u00f6\u00dfe", "\u03c9"}) {
            for (int i = 0; i < 2000; i++)
                garbage.add(new byte[1000]);
            Thread thread = new Thread(Pool::work, "order-processor-" + end);
            thread.setDaemon(true);
            thread.start();
        }
        do {
            barrier.await();
            barrier.await();
            // The threads and their names get old, and are then moved out of nearly empty pages.
            System.gc();
            garbage.clear();
            System.gc();
            for (int i = 0; i < 10000; i++)
                result = new byte[1000];
            System.out.println("idle");
        } while (System.in.read() >= 0);
    }
}
