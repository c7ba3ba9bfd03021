import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.ReentrantLock;

/** Scenes for what only a JVM does. Each prints "ready" and goes on for ever. */
public class Jvm {
    static long sink;
    static volatile Object garbage;

    interface Task {
        void run() throws Exception;
    }

    static void complete(Task task) {
        try {
            task.run();
        } catch (Exception error) {
            throw new AssertionError(error);
        }
    }

    static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> complete(task), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void ready() {
        System.out.println("ready");
    }

    static void work(long steps) {
        long state = sink;
        for (long i = 0; i < steps; i++)
            state = state * 6364136223846793005L + (state >>> 29) + 1;
        sink = state;
    }

    static class Account {}

    static class Ledger {}

    static class Mailbox {}

    static synchronized void inClass(Task task) throws Exception {
        task.run();
    }

    static void takeBoth(Object first, Object second, CountDownLatch both) throws Exception {
        synchronized (first) {
            both.countDown();
            both.await();
            synchronized (second) {
                sink++;
            }
        }
    }

    static void keep(CountDownLatch taken) throws InterruptedException {
        taken.countDown();
        Thread.sleep(Long.MAX_VALUE);
    }

    static void locks() throws Exception {
        Object account = new Account(), ledger = new Ledger(), mailbox = new Mailbox();
        ReentrantLock lock = new ReentrantLock();
        CountDownLatch taken = new CountDownLatch(1), both = new CountDownLatch(2);
        Thread keeper = start("the keeper of two locks \u4e16\ud835\udc65", () -> {
            lock.lock();
            inClass(() -> keep(taken));
        });
        taken.await();
        start("wants the class \u00e9", () -> inClass(() -> {}));
        start("wants the lock", lock::lock);
        start("joins", keeper::join);
        start("counts down", new CountDownLatch(1)::await);
        start("awaits mail", () -> {
            synchronized (mailbox) {
                mailbox.wait();
            }
        });
        start("pays", () -> takeBoth(account, ledger, both));
        start("audits", () -> takeBoth(ledger, account, both));
        System.gc();
        ready();
        System.in.read();
    }

    /** Calls so short that most samples fall in prologues, adapters and stubs. */
    interface Step {
        long take(long a, long b, long c, long d, long e, long f, long g, long h, long i);
    }

    static class Left implements Step {
        public long take(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
            return left_2(a + i) + 1;
        }
    }

    static class Right implements Step {
        public long take(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
            return right_2(a + i) + 1;
        }
    }

    static final Step[] steps = {new Left(), new Right(), (a, b, c, d, e, f, g, h, i) -> a};
    static final long[] numbers = new long[40];

    static long take(int which, long n) {
        return steps[which].take(n, n, n, n, n, n, n, n, n);
    }

    static long left_1(long n) { return take(0, n) + 1; }
    static long left_2(long n) { return left_3(n) + 1; }
    static long left_3(long n) { System.arraycopy(numbers, 0, numbers, 1, (int) n & 31); return n; }
    static long right_1(long n) { return take(1, n) + 1; }
    static long right_2(long n) { return right_3(n) + 1; }
    static long right_3(long n) { garbage = new long[(int) n & 7]; return n; }

    static void calls() {
        ready();
        for (long n = 0;; n++)
            sink += left_1(n) + right_1(n) + take(2, n);
    }

    static class Shape {
        int sides() throws IOException { return 0; }
    }

    /** Loading it undoes the compiler's assumption that no class overrides the method. */
    static class Square extends Shape {
        int sides() throws IOException { return 4; }
    }

    static int inlined(Shape shape, Task task) throws Exception {
        int sides = shape.sides();
        task.run(); // inlined calls
        return sides;
    }

    static int compiled(Shape shape, Task task) throws Exception {
        return inlined(shape, task) + 1; // compiled calls
    }

    static void deoptimized() throws Exception {
        Task[] tasks = {() -> {}, () -> {}, () -> {}};
        for (int i = 0; i < 30000; i++)
            sink += compiled(new Shape(), tasks[i % tasks.length]);
        compiled(new Shape(), () -> {
            Class.forName("Jvm$Square");
            ready();
            System.in.read();
        });
    }

    /** Its copies get other digits, and are loaded where the ones before them were. */
    public static class Plugin0 implements Runnable {
        public void run() {
            long state = 1;
            for (long i = 0; i < 300000; i++)
                state = state * 31 + (state >>> 29);
            System.identityHashCode(state);
        }
    }

    static class Loader extends ClassLoader {
        Runnable load(String template, int digit) throws Exception {
            byte[] bytes = template.replace("Plugin0", "Plugin".concat(String.valueOf(digit)))
                    .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static void host1(Runnable plugin) { plugin.run(); }
    static void host2(Runnable plugin) { plugin.run(); }
    static void host3(Runnable plugin) { plugin.run(); }

    static void host(String template, int digit) throws Exception {
        Runnable plugin = new Loader().load(template, digit);
        for (int i = 0; i < 10; i++) {
            if (digit == 1)
                host1(plugin);
            else if (digit == 2)
                host2(plugin);
            else
                host3(plugin);
        }
    }

    static void reload() throws Exception {
        String template = new String(Jvm.class.getResourceAsStream("Jvm$Plugin0.class").readAllBytes(),
                                     StandardCharsets.ISO_8859_1);
        ready();
        for (int round = 0;; round++) {
            host(template, round % 3 + 1);
            System.gc();
        }
    }

    static void collect() {
        Object[] live = new Object[400000];
        ready();
        for (int i = 0;; i = (i + 1) % live.length)
            live[i] = new long[4];
    }

    static void brief() throws InterruptedException {
        ready();
        while (true)
            start("brief", () -> work(500000)).join();
    }

    static void mounted() {
        while (true) {
            Thread.yield();
            work(100000);
        }
    }

    /** Only the top of a deep stack is thawed. */
    static void descend(int depth) {
        if (depth > 0)
            descend(depth - 1);
        mounted();
    }

    static void virtual() throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        start.invoke(null, (Runnable) () -> descend(200));
        ready();
        System.in.read();
    }

    /** tests/targets/embedded_jvm.c has these, and calls `embedded`. */
    static native void throughC();

    static native void waitInC();

    static void calledBack() {
        ready();
        waitInC();
    }

    static void embedded() {
        throughC();
    }

    public static void main(String[] arguments) throws Exception {
        Jvm.class.getDeclaredMethod(arguments[0]).invoke(null);
    }
}
