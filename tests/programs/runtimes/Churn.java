import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.IntUnaryOperator;

/**
 * Keeps the compilers busy and the code cache turning over: runs one new class after another and
 * lets each be unloaded. Prints each one's name and when it ran, on the monotonic clock.
 */
public class Churn extends ClassLoader {
    public static class Turn0000 implements IntUnaryOperator {
        public int applyAsInt(int sum) {
            for (int i = 0; i < 2000; i++) {
                sum = sum * 31 + i;
            }
            return sum;
        }
    }

    static volatile int result;

    IntUnaryOperator define(String template, String name) throws Exception {
        byte[] bytes = template.replace("Turn0000", name).getBytes(StandardCharsets.ISO_8859_1);
        return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(Churn.class.getResource("Churn$Turn0000.class").toURI()));
        String template = new String(bytes, StandardCharsets.ISO_8859_1);

        for (int turn = 1001; turn <= 1060; turn++) {
            IntUnaryOperator work = new Churn().define(template, "Turn" + turn);
            long start = System.nanoTime();

            for (int calls = 0; calls < 15_000; calls++) {
                result = work.applyAsInt(result);
            }
            System.out.println("Turn" + turn + " " + start + " " + System.nanoTime());
            System.gc();
        }
    }
}
