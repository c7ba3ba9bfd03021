"""Streams of programs that spend their time in libraries."""

from builder import Builder

SITE = "/srv/env/lib/python3.12/site-packages"
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


def python(func, path, line=1):
    return {"func": func, "path": path, "line": line, "lang": "python"}


def own(func, line=1):
    return python(func, "/srv/shop/job.py", line)


def pandas(func, file="core/frame.py"):
    return python(func, f"{SITE}/pandas/{file}", 10)


def libc(func):
    return {"func": func, "path": LIBC, "module": LIBC, "line": 0}


IMPORT = [python("_call_with_frames_removed", "<frozen importlib._bootstrap>"),
          python("_find_and_load", "<frozen importlib._bootstrap>")]


def job(**options):
    """One second: enrich 600 ms, load 200, imports 100 and the start 100. Three threads idle."""
    run = Builder(command=["python3", "job.py"], **options)
    main = [own("main", 30), own("<module>", 40)]
    for number in range(30):
        helper = pandas(f"helper{number}", "core/series.py")
        enrich = own("enrich", 12 if number < 20 else 13)
        run.sample([helper, pandas("iterrows"), enrich, *main], 20)
    run.sample([pandas("read_csv", "io/parsers.py"), own("load", 5), *main], 200)
    run.sample([pandas("<module>"), *IMPORT, pandas("<module>", "__init__.py"), *IMPORT,
                own("<module>", 1)], 70)
    run.sample([*IMPORT, own("<module>", 1)], 30)
    run.sample([libc("init")], 100)
    for tid in range(101, 104):
        run.sample([libc("futex"), own("mailer", 20)], 1000, "waiting", "futex", tid=tid,
                   thread=f"mail-{tid}")
    return run


def build(**options):
    """make runs 20 compilers, two at a time, for 100 ms each; the last takes a second longer."""
    run = Builder(command=["make", "-j2"], **options)
    run.sample([libc("wait4")], 2000, "waiting", "wait4", thread="make")
    for number in range(20):
        pid = 200 + number
        run.process(pid, ["/usr/lib/gcc/x86_64-linux-gnu/12/cc1plus", "-quiet", "-imultiarch",
                          "x86_64-linux-gnu", "-D_GNU_SOURCE", f"part{number}.cc", "-o", "out.s"])
        run.sample([libc("memset")], 1100 if number == 19 else 100 - number % 2,
                   ts=number // 2 * 100_000, pid=pid, thread="cc1plus")
    run.window(2_000_000)
    return run
