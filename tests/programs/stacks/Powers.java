/** Spends its time in the functions of Math for which JDK 8 inlines x87 instructions. */
public class Powers {
    static double sink;

    static void powers() {
        for (int i = 0; i < 200; i++)
            sink += Math.pow(i * 1.1, 1.3) + Math.pow(-i, 3) + Math.exp(i * 0.01) + Math.log(i + 1);
    }

    /** Large angles take a way that saves all registers and calls the JVM. */
    static void angles() {
        for (int i = 0; i < 200; i++)
            sink += Math.sin(i * 0.003) + Math.cos(i * 1.1) + Math.tan(i * 0.01);
    }

    static void work() {
        powers();
        angles();
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 4000; i++)
            work();
    }
}
