import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.function.LongUnaryOperator;

/**
 * Calls two lambdas, a method reference, a method handle and a proxy that uses reflection. With an
 * argument it first generates other classes, which changes the serial numbers of all those.
 */
public class Lambdas {
    static long result;

    public static long mix(long x) {
        return (x * 31 + 1) / 7;
    }

    static LongUnaryOperator light() {
        return x -> {
            for (int i = 0; i < 100; i++)
                x = (x * 31 + 1) / 7;
            return x;
        };
    }

    static LongUnaryOperator heavy() {
        return x -> {
            for (int i = 0; i < 300; i++)
                x = (x * 31 + 1) / 7;
            return x;
        };
    }

    public static void main(String[] arguments) throws Throwable {
        if (arguments.length > 0)
            Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (a, b, c) -> null);

        Method mix = Lambdas.class.getMethod("mix", long.class);
        MethodHandle handle = MethodHandles.lookup().findStatic(
            Lambdas.class, "mix", MethodType.methodType(long.class, long.class));
        Object proxy = Proxy.newProxyInstance(Lambdas.class.getClassLoader(),
                                              new Class<?>[] {LongUnaryOperator.class},
                                              (self, method, values) -> mix.invoke(null, values));
        LongUnaryOperator[] operators = {light(), heavy(), Lambdas::mix, (LongUnaryOperator) proxy};
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();

        long end = clock.getCurrentThreadCpuTime() + 700_000_000;
        while (clock.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 4000; i++)
                result = (long) handle.invokeExact(operators[i % 4].applyAsLong(result + i));
        }
    }
}
