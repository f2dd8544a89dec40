/* `ngxfuzz sandbox`, as a user runs it. $NGXFUZZ names the program. */
#include "tests/sandbox/support.h"

#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program;
static gsize program_size;

/* The build folder may be closed to `nobody`. */
static void install(void)
{
    g_assert_true(g_file_set_contents_full("ngxfuzz", program, (gssize)program_size,
                                           G_FILE_SET_CONTENTS_NONE, 0755, NULL));
}

static void test_status(void)
{
    install();
    g_assert_true(
        shell("gives() { want=$1; shift; got=0; ./ngxfuzz sandbox \"$@\" 2>said || got=$?\n"
              "  [ $got = $want ] || { echo \"$* gave $got\"; cat said; exit 1; } >&2; }\n"
              "gives 0 -- true; [ ! -s said ]; gives 42 -- sh -c 'exit 42'\n"
              "gives 143 -- sh -c 'kill $$'; gives 126 -- /etc/passwd\n"
              "gives 127 -- no-such-command; grep no-such-command said\n"
              "gives 2 --allow-write absent -- true; grep absent said\n"
              "gives 2 --no-sandbox -- touch ran; no 'ls ran'"));
}

static void test_files(void)
{
    install();
    g_assert_true(
        shell("[ \"$(echo in | ./ngxfuzz sandbox -- sh -c 'cat; pwd -P; touch new')\" = "
              "\"in\n$(pwd -P)\" ]\n"
              "no 'ls new'; mkdir -p real/deep; touch real/file; ln -s real/deep jump\n"
              "./ngxfuzz sandbox --allow-write . --deny-write jump/../file --no-hold-links -- \\\n"
              "  sh -c 'touch new; ! echo x > real/file' 2> said\n"
              "[ -f new ]; grep 'jump is not held' said"));
}

static void test_target(void)
{
    install();
    g_assert_true(
        shell("echo \"events {} http { access_log $W/logs/access.log;\n"
              "  server { listen 192.0.2.9:80; } }\" > nginx.conf\n"
              "no './ngxfuzz sandbox -- ls logs'\n"
              "./ngxfuzz sandbox -c nginx.conf -- \\\n"
              "  sh -ec '/ngxfuzz/start-nginx; grep 192.0.2.9 /proc/net/fib_trie' 2> said ||\n"
              "  { cat said >&2; exit 1; }; no 'ls logs'"));
}

static void read_until(int terminal, const char *wanted)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    for (char byte = 0; !strstr(seen->str, wanted); g_string_append_c(seen, byte))
        g_assert_cmpint(read(terminal, &byte, 1), ==, 1);
}

static void test_terminal(void)
{
    install();
    int terminal = -1;
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    g_assert_no_errno(child);
    if (child == 0) {
        signal(SIGINT, SIG_DFL);
        execl("./ngxfuzz", "ngxfuzz", "sandbox", "--", "sh", "-c",
              "trap 'exit 9' INT; sleep 600 & read word < /dev/tty; echo got $word; wait", NULL);
        _exit(127);
    }
    g_assert_no_errno(write(terminal, "keys\n", 5));
    read_until(terminal, "got keys");
    g_assert_no_errno(write(terminal, "\003", 1));
    int status = -1;
    waitpid(child, &status, 0);
    g_assert_cmpint(status, ==, W_EXITCODE(9, 0));
    close(terminal);
}

static void test_interactive_shell(void)
{
    install();
    int terminal = -1;
    pid_t child = forkpty(&terminal, NULL, NULL, NULL);
    g_assert_no_errno(child);
    if (child == 0) {
        execl("/bin/sh", "sh", "-c",
              "./ngxfuzz sandbox -- sh; echo gave $?; read word; echo got $word", NULL);
        _exit(127);
    }
    g_assert_no_errno(write(terminal, "exit 3\n", 7));
    read_until(terminal, "gave ");
    char status = 0;
    g_assert_cmpint(read(terminal, &status, 1), ==, 1);
    g_assert_cmpint(status, ==, '3');
    g_assert_no_errno(write(terminal, "back\n", 5));
    read_until(terminal, "got back");
    waitpid(child, NULL, 0);
    close(terminal);
}

int main(int argc, char **argv)
{
    g_assert_true(g_file_get_contents(g_getenv("NGXFUZZ"), &program, &program_size, NULL));
    support_init(&argc, &argv);
    support_add("/sandbox/command/status", test_status);
    support_add("/sandbox/command/files", test_files);
    support_add("/sandbox/command/terminal", test_terminal);
    support_add("/sandbox/command/interactive-shell", test_interactive_shell);
    support_add("/sandbox/command/target", test_target);
    return g_test_run();
}
