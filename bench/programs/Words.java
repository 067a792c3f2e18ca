import java.util.HashMap;
import java.util.Scanner;
import java.util.regex.Pattern;

/** Counts words for some seconds, which are given as they are to parse.js. */
public class Words {
    static final Pattern WORD = Pattern.compile("[a-z]+");
    static final String TEXT = "the quick brown fox jumps over the lazy dog ".repeat(200);

    static double work(double seconds) {
        long start = System.nanoTime(), rounds = 0;
        for (; System.nanoTime() - start < seconds * 1e9; rounds++) {
            var counts = new HashMap<String, Integer>();
            WORD.matcher(TEXT).results().forEach(word -> counts.merge(word.group(), 1, Integer::sum));
        }
        return rounds * 1e9 / (System.nanoTime() - start);
    }

    public static void main(String[] arguments) {
        if (arguments.length > 0) {
            work(Double.parseDouble(arguments[0]));
            return;
        }
        for (var input = new Scanner(System.in); input.hasNextLine();)
            System.out.println(work(Double.parseDouble(input.nextLine())));
    }
}
