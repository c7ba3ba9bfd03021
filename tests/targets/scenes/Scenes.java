import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import java.util.StringJoiner;

/** The scenes that tests/e2e/runtimes.py describes. */
public class Scenes {
    static long sink;
    /** A loop of constant length has no safepoint, and so no record of what was inlined. */
    static long unit = 3000;
    static final List<byte[]> kept = new ArrayList<>();

    static String quoted(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char unit : text.toCharArray())
            json.append(unit < 128 ? String.valueOf(unit) : "\\u".concat(Integer.toHexString(0x10000 | unit).substring(1)));
        return json.append('"').toString();
    }

    static void tell(Throwable here) {
        StringJoiner frames = new StringJoiner(",", "ready [", "]");
        for (StackTraceElement frame : here.getStackTrace()) {
            String type = frame.getClassName();
            String folder = type.substring(0, type.lastIndexOf('.') + 1).replace('.', '/');
            frames.add(new StringJoiner(",", "[", "]")
                    .add(quoted(String.join(".", type, frame.getMethodName())))
                    .add(quoted(frame.isNativeMethod() ? "<built-in>" : folder.concat(frame.getFileName())))
                    .add(String.valueOf(Math.max(frame.getLineNumber(), 0))).toString());
        }
        System.out.println(frames);
    }

    /** While the methods above it are being warmed up, its callers get another one. */
    interface Leaf {
        int run() throws IOException;
    }

    static class Waiter implements Leaf {
        public int run() throws IOException {
            tell(new Throwable()); return System.in.read();
        }
    }

    static int small(Leaf leaf) throws IOException {
        return leaf.run() + 1;
    }

    static synchronized int gr\u00f6\u00dfe\ud835\udc65(Leaf leaf) throws IOException {
        return small(leaf) + 1;
    }

    static int recurse(int depth, Leaf leaf) throws IOException {
        if (depth > 0)
            return recurse(depth - 1, leaf) + 1;
        return gr\u00f6\u00dfe\ud835\udc65(leaf);
    }

    static class Inner {
        Inner() throws IOException {
            Leaf[] leaves = {() -> 1, () -> 2, () -> 3};
            for (int i = 0; i < 20000; i++)
                sink += recurse(3, leaves[i % leaves.length]);
            // A gap of more than seven lines takes a long entry in the table of lines.







            recurse(3, new Waiter());
        }
    }

    static void byHandle() throws IOException {
        Leaf closure = () -> new Inner().hashCode();
        closure.run();
    }

    public static void byReflection() throws Throwable {
        MethodHandles.lookup().findStatic(Scenes.class, "byHandle", MethodType.methodType(void.class))
                .invokeExact();
    }

    /** The JVM calls a class's initializer from native code. */
    static class Backtrace {
        static {
            try {
                Scenes.class.getMethod("byReflection").invoke(null);
            } catch (ReflectiveOperationException error) {
                throw new AssertionError(error);
            }
        }
    }

    static void work(long steps) {
        long state = sink;
        for (long i = 0; i < steps; i++)
            state = state * 6364136223846793005L + (state >>> 29) + 1;
        sink = state;
    }

    static void sixty() { work(24 * unit); }
    static void thirty() { work(12 * unit); }
    static void ten() { work(4 * unit); }

    static void left_3() { work(unit); }
    static void left_2() { left_3(); }
    static void left_1() { left_2(); }
    static void right_3() { work(unit); }
    static void right_2() { right_3(); }
    static void right_1() { right_2(); }

    static void split() {
        System.out.println("ready");
        while (true) {
            unit = 1500 + (long) (3000 * Math.random());
            sixty();
            thirty();
            ten();
        }
    }

    static void chains() {
        System.out.println("ready");
        while (true) {
            left_1();
            right_1();
        }
    }

    static void grow() {
        kept.add(new byte[1 << 20]);
    }

    static void growInSteps() throws IOException {
        System.out.println("ready");
        System.in.read();
        for (int step = 0; step < 64; step++) {
            grow();
            work(1000000);
        }
        System.out.println("done");
        System.in.read();
    }

    public static void main(String[] arguments) throws Exception {
        switch (arguments[0]) {
            case "backtrace": Class.forName("Scenes$Backtrace"); break;
            case "split": split(); break;
            case "chains": chains(); break;
            case "grow": growInSteps(); break;
            default: throw new IllegalArgumentException(arguments[0]);
        }
    }
}
