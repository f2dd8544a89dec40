/* How a run ends, and that nothing of it is left, in namespaces and on the host. */
#include "tests/sandbox/support.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum { END_RETURN, END_CALLER_KILLED, END_GROUP_KILLED } End;

/* Every process of a run inherits the pipe, so it is at its end only when all are gone. */
typedef struct {
    End end;
    int pipe[2];
} Witness;

static int leave_a_daemon(const SandboxInside *inside, gpointer data)
{
    const Witness *witness = data;
    g_assert_true(shell("cd '%s'; mkdir -p a/b; ln -s $W a/link; chmod 0 a/b a\n"
                        "setsid -f sh -c 'trap \"\" TERM; setsid -f sleep 600; sleep 600'",
                        inside->folder));
    g_assert_no_errno(write(witness->pipe[1], inside->folder, strlen(inside->folder)));
    if (witness->end != END_RETURN)
        pause();
    return 7;
}

G_NORETURN static void be_caller(bool on_host, Witness *witness)
{
    setpgid(0, 0);
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.on_host = on_host});
    Sandbox *sandbox = sandbox_open(plan, NULL);
    int status = -1;
    g_assert_true(sandbox_run(sandbox, leave_a_daemon, witness, -1, &status, NULL));
    sandbox_close(sandbox);
    _exit(WEXITSTATUS(status));
}

static void check_end(bool on_host, End end)
{
    Witness witness = {.end = end};
    g_assert_no_errno(pipe(witness.pipe));
    pid_t caller = fork();
    if (caller == 0)
        be_caller(on_host, &witness);
    close(witness.pipe[1]);
    char folder[PATH_MAX] = "";
    g_assert_cmpint(read(witness.pipe[0], folder, sizeof folder - 1), >, 0);
    if (end != END_RETURN) {
        g_assert_cmpint(g_file_test(folder, G_FILE_TEST_EXISTS), ==, on_host);
        g_assert_no_errno(kill(end == END_GROUP_KILLED ? -caller : caller, SIGKILL));
    }
    int status = -1;
    waitpid(caller, &status, 0);
    g_assert_cmpint(status, ==, end == END_RETURN ? W_EXITCODE(7, 0) : SIGKILL);
    struct pollfd ended = {.fd = witness.pipe[0]};
    g_assert_cmpint(poll(&ended, 1, end == END_RETURN ? 0 : PATIENCE_MS), ==, 1);
    g_autofree char *outer = g_path_get_dirname(folder);
    g_assert_false(g_file_test(on_host ? outer : folder, G_FILE_TEST_EXISTS));
    close(witness.pipe[0]);
}

static void test_nothing_is_left(void)
{
    g_assert_true(shell("touch bystander"));
    for (int on_host = 0; on_host <= 1; on_host++)
        for (End end = END_RETURN; end <= END_GROUP_KILLED; end++)
            check_end(on_host, end);
    g_assert_true(shell("[ -f bystander ]"));
}

static int hang(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    return pause();
}

static void test_time_limit(void)
{
    pid_t bystander = fork();
    if (bystander == 0)
        _exit(prctl(PR_SET_PDEATHSIG, (long)SIGKILL) + pause());
    for (int on_host = 0; on_host <= 1; on_host++) {
        g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.on_host = on_host});
        g_autoptr(Sandbox) sandbox = sandbox_open(plan, NULL);
        int status = -1;
        g_assert_true(sandbox_run(sandbox, hang, NULL, 20, &status, NULL));
        g_assert_cmpint(status, ==, SIGKILL);
        g_assert_true(sandbox_run(sandbox, script_main, ":", PATIENCE_MS, &status, NULL));
        g_assert_cmpint(status, ==, 0);
    }
    g_assert_cmpint(waitpid(bystander, NULL, WNOHANG), ==, 0);
    kill(bystander, SIGKILL);
    waitpid(bystander, NULL, 0);
}

static int adopt_an_orphan(const SandboxInside *inside G_GNUC_UNUSED, gpointer data G_GNUC_UNUSED)
{
    g_assert_true(shell("setsid -f sh -c 'exit 5'"));
    int status = -1;
    g_assert_no_errno(wait(&status));
    return WEXITSTATUS(status);
}

static void test_orphans_come_home(void)
{
    for (int on_host = 0; on_host <= 1; on_host++) {
        g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.on_host = on_host});
        g_assert_cmpint(run_once(plan, adopt_an_orphan, NULL), ==, W_EXITCODE(5, 0));
    }
}

typedef struct {
    unsigned call;
    unsigned flags; /* refused only with this fourth argument; 0 for any */
    const char *message;
} Refusal;

/* Stands in for a container's or a security module's policy. */
static void impose(const Refusal *refusal)
{
    struct sock_filter instructions[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, refusal->flags, 0, refusal->flags != 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {G_N_ELEMENTS(instructions), instructions};
    g_assert_no_errno(prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L));
    g_assert_no_errno(prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program));
}

static void expect_unavailable(void)
{
    g_autoptr(GError) error = NULL;
    g_assert_false(sandbox_available(&error));
    g_assert_error(error, NGXFUZZ_ERROR, ERROR_UNAVAILABLE);
    g_printerr("%s", error->message);
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.on_host = true});
    g_assert_true(inside(plan, ":"));
}

static void expect_no_hold(void)
{
    g_assert_true(shell("touch real; ln -s real link"));
    g_autoptr(SandboxPlan) plan = plan_for((SandboxRules){.deny_write = LIST("link")});
    g_autoptr(Sandbox) sandbox = sandbox_open(plan, NULL);
    g_autoptr(GError) error = NULL;
    int status = -1;
    g_assert_false(sandbox_run(sandbox, script_main, ":", PATIENCE_MS, &status, &error));
    g_printerr("%s", error->message);
}

static void check_refusal(const Refusal *refusal, void (*expect)(void))
{
    pid_t child = fork();
    if (child == 0) {
        dup2(creat("message", 0644), STDERR_FILENO);
        impose(refusal);
        expect();
        _exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    g_autofree char *message = NULL;
    g_assert_true(g_file_get_contents("message", &message, NULL, NULL));
    g_test_message("%s", message);
    g_assert_cmpint(status, ==, 0);
    g_assert_true(g_pattern_match_simple(refusal->message, message));
}

static void test_refusals(void)
{
    static const Refusal refusals[] = {
        {SYS_unshare, 0, "*cannot make namespaces: Operation not permitted*"},
        {SYS_mount, 0, "*cannot make the sandbox's root folder*"},
        {SYS_mount, MS_NOSUID | MS_NODEV | MS_NOEXEC, "*cannot mount /proc*"},
        {SYS_setns, 0, "*cannot join*"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(refusals); i++)
        check_refusal(&refusals[i], expect_unavailable);
    check_refusal(&(Refusal){SYS_openat2, 0, "cannot hold *not permitted*--no-hold-links*"},
                  expect_no_hold);
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    support_add("/sandbox/lifetime/nothing-is-left", test_nothing_is_left);
    support_add("/sandbox/lifetime/time-limit", test_time_limit);
    support_add("/sandbox/lifetime/orphans-come-home", test_orphans_come_home);
    support_add("/sandbox/lifetime/refusals", test_refusals);
    return g_test_run();
}
