/** Has much code compiled only once it has run for a while. main stays interpreted throughout. */
public class LateCode {
    static int sink;

    static void work(long milliseconds) throws Exception {
        for (long end = System.currentTimeMillis() + milliseconds; System.currentTimeMillis() < end;) {
            for (int i = 1; i < 2_000_000; i++)
                sink = sink / i + i;
            Thread.sleep(10);
        }
    }

    public static void main(String[] arguments) throws Exception {
        work(6000);
        javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", ".", arguments[0]);
        work(5000);
    }
}
