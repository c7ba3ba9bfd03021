"""A real program in each language. Each function returns a title, and what `record` gave."""

import shutil
import zipfile
from pathlib import Path

from fpm import Fpm
from harness import TOOLS, missing, tool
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


def dokuwiki(runtime, folder, record):
    """The page is rendered anew for each request, by workers with opcache."""
    if not (TOOLS / "dokuwiki/site").exists():
        missing("DokuWiki from tests/install-tools bench")
    site = shutil.copytree(TOOLS / "dokuwiki/site", folder / "site", ignore_dangling_symlinks=True)
    (site / "conf/local.php").write_text(
        "<?php $conf['savedir'] = './data'; $conf['updatecheck'] = $conf['dnslookups'] = 0;")
    request = site / "doku.php", "id=wiki:syntax&purge=true"
    with Fpm(folder, "zend_extension=opcache", "extension=ctype") as server:
        page = server.get(*request)
        assert "Formatting Syntax</h1>" in page, page
        with server.serving(request):
            return "A DokuWiki page under PHP-FPM", record("--children", "-d", 4,
                                                           "--pid", server.pid)


def pod2html(runtime, folder, record):
    modules = sorted(Path("/usr/share/perl/5.36").rglob("*.pod"))
    (folder / "all.pod").write_bytes(b"\n\n".join(path.read_bytes() for path in modules) * 2)
    return "pod2html on Perl's own pods", record(
        "--", runtime.program, "/usr/bin/pod2html", "--quiet", f"--cachedir={folder}",
        f"--outfile={folder}/all.html", folder / "all.pod")


def tsc(runtime, folder, record):
    declarations = TOOLS / "npm/node_modules/typescript/lib/typescript.d.ts"
    return "The TypeScript compiler", record(
        "--", runtime.program, tool("tsc"), "--noEmit", "--target", "es2020", "--typeRoots", folder,
        declarations)


RECORDERS = {"java": javac, "ruby": rdoc, "php": dokuwiki, "perl": pod2html, "node": tsc}
