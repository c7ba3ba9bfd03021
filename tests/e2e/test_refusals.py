"""Where sprof cannot see a target, it says the true reason."""

import ctypes
import os
import resource
import subprocess

import pytest

from harness import SPROF, build_target, missing, tool
from live import NOBODY, Live, need_perf, start_ready, unprivileged, within, workloads
from stream import Stream, record

PR_SET_CHILD_SUBREAPER = 36
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
IN_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child"]
# LeakSanitizer needs ptrace, descriptors and /proc, and wants to be loaded first.
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0"}


def run(*command, status=0, **options):
    result = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, text=True,
                            capture_output=True, timeout=120, **{"env": ENVIRONMENT, **options})
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def refusal(*command, status=1, **options):
    result = run(*command, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("sprof: ") and result.stderr.count("\n") == 1
    return result.stderr


def need_root(*wrapper):
    """Those who run the tests as another user are not expected to have what these need."""
    if os.geteuid() != 0:
        pytest.skip("only root can set this up")
    if wrapper and run(tool(wrapper[0]), *wrapper[1:], "true", status=None).returncode != 0:
        missing(f"the right to run {' '.join(wrapper)}")


def nobody_with(*capabilities):
    names = ",".join(["-all", *(f"+{name}" for name in capabilities)])
    wrapper = [*AS_NOBODY, f"--inh-caps={names}", f"--ambient-caps={names}"]
    need_root(*wrapper)
    return wrapper


@pytest.fixture
def family():
    return build_target("family.c")


@pytest.fixture
def busy(spawn):
    return start_ready(spawn, workloads(), "serve")


@pytest.mark.parametrize("held, lacking", [
    ([], "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH"),
    (["sys_ptrace"], "CAP_DAC_READ_SEARCH"),
    (["dac_read_search"], "CAP_SYS_PTRACE"),
    (["dac_override", "perfmon"], "CAP_SYS_PTRACE"),
])
def test_only_the_missing_capabilities_are_named(busy, public, held, lacking):
    message = refusal(*nobody_with(*held), public(SPROF), "--pid", busy.pid)
    assert f"belongs to user root, and sprof lacks {lacking};" in message


def test_the_named_capabilities_are_enough(busy, public):
    result = run(*nobody_with("sys_ptrace", "dac_read_search"), public(SPROF), "--jsonl",
                 "--pid", busy.pid, "-d", 0.3)
    assert Stream(result.stdout).count(within("compute")) > 0


def test_root_without_the_capability_is_not_sent_to_sudo(busy):
    wrapper = ["setpriv", "--bounding-set=-sys_ptrace"]
    need_root(*wrapper)
    message = refusal(*wrapper, SPROF, "--pid", busy.pid)
    assert "more capabilities than sprof, and sprof lacks CAP_SYS_PTRACE;" in message
    assert "sudo" not in message


def test_capabilities_in_another_user_namespace(busy):
    wrapper = ["unshare", "--map-root-user"]
    need_root(*wrapper)
    assert "outside sprof's user namespace" in refusal(*wrapper, SPROF, "--pid", busy.pid)


def test_sprof_with_a_file_capability_can_launch(public):
    need_root()
    program = public(SPROF)
    os.setxattr(program, "security.capability",  # revision 2: CAP_SYS_PTRACE, effective
                b"".join(word.to_bytes(4, "little") for word in (0x2000001, 1 << 19, 0, 0, 0)))
    result = run(program, "--jsonl", "--", public(workloads()), "busy", 1, 0.3, **unprivileged())
    assert Stream(result.stdout).count(within("compute")) > 0


def test_a_child_that_cannot_be_read_gets_its_own_reason(family, public):
    result = run(public(SPROF), "--jsonl", "--", public(family), "undumpable", **unprivileged())
    (error,) = Stream(result.stdout).errors
    assert "it is not dumpable" in error["message"] and "setuid" not in error["message"]


def test_orphans_have_stacks_even_under_yama(family, public):
    result = run(public(SPROF), "--jsonl", "--", public(family), "orphans", **unprivileged())
    stream = Stream(result.stdout)
    assert "not_permitted" not in [error["code"] for error in stream.errors]
    assert stream.count(within("child_work")) > 0


def become_subreaper():
    """What sprof does itself under Yama. It lasts through an exec."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


@pytest.mark.parametrize("ptrace", ["auto", "always"])
def test_adopted_orphans_are_sampled_and_reaped_and_keep_out_of_the_status(family, ptrace):
    result = run(SPROF, "--jsonl", "--ptrace", ptrace, "--", family, "awaits_orphans", 20,
                 status=6, preexec_fn=become_subreaper)
    stream = Stream(result.stdout)
    assert stream.end["exit_code"] == 6 and stream.count(within("child_work")) > 0
    assert {process["command"][0] for process in stream.processes.values()
            if "command" in process} == {str(family)}


def test_as_init_sprof_reaps_orphans(family):
    need_root(*IN_NAMESPACE, "--mount-proc")
    run(*IN_NAMESPACE, "--mount-proc", SPROF, "--", family, "awaits_orphans", 3, status=6)


def test_a_process_that_proc_hides_has_not_ended(family, public):
    need_root(*IN_NAMESPACE, "--mount-proc")
    result = run(*IN_NAMESPACE, "--mount-proc", "sh", "-c",
                 'mount -o remount,hidepid=2 /proc && "$@"', "sh", *AS_NOBODY, public(SPROF),
                 "--jsonl", "-d", 2, "--", public(family), "turns_undumpable")
    stream = Stream(result.stdout)
    assert "hidden" in [error["code"] for error in stream.errors]
    assert stream.end["reason"] == "duration"


def test_the_proc_of_an_outer_pid_namespace(tmp_path):
    need_root(*IN_NAMESPACE, "--mount-proc")
    launch = [SPROF, "--", "touch", tmp_path / "ran"]
    assert "another pid namespace" in refusal(*IN_NAMESPACE, *launch, status=125)
    assert not (tmp_path / "ran").exists()
    for command in [], ["dump"]:
        assert "another pid namespace" in refusal(
            *IN_NAMESPACE, "sh", "-c", 'sleep 100 >&- 2>&- & "$@" --pid $!', "sh", SPROF, *command)
    run(*IN_NAMESPACE, "--mount-proc", *launch)
    assert (tmp_path / "ran").exists()


def test_the_proc_of_an_inner_pid_namespace(spawn, busy):
    need_root(*IN_NAMESPACE, "--mount-proc")
    inner = start_ready(spawn, *IN_NAMESPACE, "--mount-proc", "sh", "-c", "echo ready; read x")
    assert "another pid namespace" in refusal("nsenter", "--mount", "--target", inner.pid, SPROF,
                                              "--pid", busy.pid)


def test_a_pid_namespace_that_only_children_enter():
    need_root("unshare", "--pid")
    assert "--fork" in refusal("unshare", "--pid", SPROF, "--", "true", status=125)


def test_no_proc_at_all():
    need_root("unshare", "--mount")
    assert "/proc is not mounted" in refusal(
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && "$@"', "sh", SPROF, "--",
        "true", status=125)


def without_file(name):
    library = build_target("hide_file.c", "-shared", "-fPIC", "-U_FORTIFY_SOURCE")
    return {**ENVIRONMENT, "LD_PRELOAD": str(library), "HIDDEN_FILE": name}


def test_a_kernel_without_the_syscall_file(busy):
    environment = without_file("syscall")
    assert "no syscall file" in refusal(SPROF, "--", "true", status=125, env=environment)
    assert "no syscall file" in refusal(SPROF, "dump", "--pid", busy.pid, env=environment)


def test_a_kernel_without_the_schedstat_file(busy):
    environment = without_file("schedstat")
    assert "schedstat" in refusal(SPROF, "-m", "cpu", "--pid", busy.pid, env=environment)
    result = run(SPROF, "--jsonl", "--pid", busy.pid, "-d", 0.5, env=environment)
    assert Stream(result.stdout).count(within("compute")) > 100


def limit_files(soft, hard):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))}


@pytest.mark.parametrize("limit", [5, 6, 8, 12])
def test_too_few_descriptors(busy, limit):
    options = limit_files(limit, limit)
    assert "ulimit -n" in refusal(SPROF, "--", "true", status=125, **options)
    assert "ulimit -n" in refusal(SPROF, "--pid", busy.pid, **options)


def test_the_advised_number_of_descriptors_is_enough(tmp_path):
    command = [SPROF, "--memory", "-o", tmp_path / "p.jsonl", "--", workloads(), "busy", 4, 0.2]
    message = refusal(*command, status=125, **limit_files(8, 8))
    advised = int(message.partition("ulimit -n to ")[2].split()[0])
    run(*command, **limit_files(advised, advised))
    assert Stream((tmp_path / "p.jsonl").read_text()).count(within("compute")) > 100


def test_a_low_soft_limit_is_raised_for_sprof_alone():
    result = run(SPROF, "--jsonl", "--", "sh", "-c", "ulimit -n; sleep 0.2", **limit_files(8, 500))
    assert result.stderr.startswith("8\n") and Stream(result.stdout).samples


def test_inherited_descriptors_count_against_the_limit(spawn):
    target = start_ready(spawn, workloads(), "crowd", 100)
    result = run("bash", "-c", 'for i in {1..150}; do exec {fd}</dev/null; done; exec "$@"', "bash",
                 SPROF, "--jsonl", "--pid", target.pid, "-d", 0.3, **limit_files(256, 256))
    assert len({sample.tid for sample in Stream(result.stdout).samples}) == 101


def test_running_out_of_descriptors_is_not_the_targets_end(spawn, busy):
    live = Live(spawn, "--pid", busy.pid, env=ENVIRONMENT)
    live.await_name("compute")
    resource.prlimit(live.process.pid, resource.RLIMIT_NOFILE, (4, 4))
    stream = live.finish(status=1)
    assert stream.end["reason"] == "error" and "ulimit -n" in stream.errors[-1]["message"]
    assert busy.poll() is None


def test_a_seccomp_filter_on_reading_memory():
    assert "process_vm_readv" in refusal(build_target("without.c"), "memory", SPROF, "--", "true",
                                         status=125)


def test_a_seccomp_filter_on_ptrace_matters_only_where_stops_are_needed(tmp_path):
    need_perf()
    without = build_target("without.c")
    command = ["--", "touch", tmp_path / "ran"]
    message = refusal(without, "ptrace", SPROF, "--ptrace=always", *command, status=125)
    assert "a seccomp filter forbids ptrace" in message and "leave out --ptrace always" in message
    message = refusal(without, "ptrace", without, "perf", SPROF, *command, status=125)
    assert "a seccomp filter forbids ptrace" in message and "perf events cannot" in message
    assert not (tmp_path / "ran").exists()
    for option in "--ptrace=auto", "--ptrace=never", "--nonblocking", "--mode=heap":
        run(without, "ptrace", SPROF, option, *command)


def test_another_tracer_matters_only_where_stops_are_needed(spawn, family):
    need_perf()
    tracer = spawn(family, "traces_child")
    attach = ["--pid", int(tracer.stdout.readline()), "-d", 0.1]
    obstacle = f"already traced by {tracer.pid} (family)"
    assert obstacle in refusal(SPROF, "--ptrace=always", *attach)
    assert obstacle in refusal(build_target("without.c"), "perf", SPROF, *attach)
    for option in "--ptrace=auto", "--ptrace=never", "--nonblocking":
        assert record(option, *attach).count(within("traces_child")) > 50


def unlimited_stack():
    resource.setrlimit(resource.RLIMIT_STACK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.mark.parametrize("through_loader", [False, True])
def test_a_linked_in_sanitizer_is_found_wherever_the_program_lies(through_loader):
    """Without a stack limit, libraries are mapped below the program."""
    program = build_target("workloads.c", "-Wl,--defsym=__sanitizer_print_stack_trace=main")
    loader = run("ldd", program).stdout.split()[-2:-1] if through_loader else []
    result = run(build_target("without.c"), "perf", SPROF, "--jsonl", "--", *loader, program,
                 "busy", 1, 0.3, preexec_fn=unlimited_stack)
    assert "sanitizer" in [error["code"] for error in Stream(result.stdout).errors]
