"""A real program in each language. Each function returns a title, and what `record` gave."""

import zipfile
from pathlib import Path

from harness import TOOLS, tool
from runtimes import Runtime


def javac(runtime, folder, record):
    """Debian's JDK has no sources, so another's javac compiles them, and is the one recorded."""
    home = Runtime("java", "25").program.resolve().parents[1]
    with zipfile.ZipFile(home / "lib/src.zip") as archive:
        archive.extractall(folder, [name for name in archive.namelist()
                                    if name.startswith("java.base/java/util/")])
    return "javac 25 on java.util", record(
        "--", home / "bin/javac", "-nowarn", "--patch-module", f"java.base={folder}/java.base",
        "-d", folder / "classes", *folder.rglob("*.java"))


def rdoc(runtime, folder, record):
    return "RDoc on net/http", record(
        "--", runtime.program, "-rrdoc/rdoc", "-e", "RDoc::RDoc.new.document(ARGV)", "--", "-q",
        "-o", folder / "html", "/usr/lib/ruby/3.1.0/net")


def pod2html(runtime, folder, record):
    modules = sorted(Path("/usr/share/perl/5.36").rglob("*.pod"))
    (folder / "all.pod").write_bytes(b"\n\n".join(path.read_bytes() for path in modules) * 2)
    return "pod2html on Perl's own pods", record(
        "--", runtime.program, "/usr/bin/pod2html", "--quiet", f"--cachedir={folder}",
        f"--outfile={folder}/all.html", folder / "all.pod")


def tsc(runtime, folder, record):
    declarations = TOOLS / "npm/node_modules/typescript/lib/typescript.d.ts"
    return "The TypeScript compiler", record(
        "--", runtime.program, tool("tsc"), "--noEmit", "--types", "", declarations)


RECORDERS = {"java": javac, "ruby": rdoc, "perl": pod2html, "node": tsc}
