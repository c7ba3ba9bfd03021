import java.util.Locale;

/** The Java twin of stall.c.  usage: java Stall SECONDS */
public class Stall {
    static final int STALL_NS = 1500, DEPTH = 32;

    static void watchClock(double seconds) {
        long start = System.nanoTime(), last = start, lost = 0;
        while (last - start < seconds * 1e9) {
            long now = System.nanoTime();
            if (now - last > STALL_NS)
                lost += now - last;
            last = now;
        }
        System.err.printf(Locale.ROOT, "lost_percent=%.3f%n", 100.0 * lost / (last - start));
    }

    static int descend(int depth, double seconds) {
        if (depth > 0)
            return descend(depth - 1, seconds) + 1;
        watchClock(seconds);
        return 0;
    }

    public static void main(String[] arguments) {
        descend(DEPTH, Double.parseDouble(arguments[0]));
    }
}
