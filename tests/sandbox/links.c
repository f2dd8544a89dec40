/* A deny holds through symbolic links. Every attempt gets its own copy of a layout, and is made
 * twice: with the deny it must fail, and without it succeed. */
#include "tests/sandbox/support.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Each copy starts with the files real/file and spare. Lists are separated by spaces. */
typedef struct {
    const char *name;
    const char *setup;
    const char *denied;
    const char *links;   /* held; files that are only pinned also go here */
    const char *folders; /* pinned */
    const char *files;   /* take no writes */
    const char *missing; /* cannot be created */
    const char *still;   /* a script that succeeds in spite of the deny */
} Layout;

#define CHAIN(length)                                                                              \
    "ln -s real/file l1; i=1; while [ $i -lt " #length " ]; do ln -s l$i l$((i+1)); "              \
    "i=$((i+1)); done"

static const Layout layouts[] = {
    {"no link", "", "real/file", "real/file", "real", "real/file", "",
     "touch real/new; mv spare real/spare"},
    {"last name", "ln -s real/file link", "link", "link real/file", "real", "link real/file", "",
     "[ $(readlink link) = real/file ]; grep kept link; touch new; rm new; mv spare other"},
    {"absolute target", "ln -s $PWD/real/file link", "link", "link", "real", "real/file", "",
     "grep kept link"},
    {"link to a folder", "ln -s real link", "link", "link", "real", "link/file", "link/new",
     "grep kept link/file; mkdir new"},
    {"trailing slashes", "ln -s real/ link", "link/./", "link", "real", "real/file", "real/new",
     ""},
    {"sites-enabled", "mkdir enabled; ln -s ../real/file enabled/site", "enabled/site",
     "enabled/site", "enabled real", "real/file", "",
     "ln -s ../spare enabled/other; rm enabled/other"},
    {"current release", "mkdir -p releases/1; mv real releases/2; ln -s releases/2 current",
     "current/file", "current", "releases releases/2", "releases/2/file", "",
     "rmdir releases/1; mkdir releases/3; touch current/new"},
    {"certificates",
     "mkdir -p live/site archive; mv real archive/site; ln -s ../../archive/site/file "
     "live/site/key",
     "live/site/key", "live/site/key", "live live/site archive archive/site", "live/site/key", "",
     "touch archive/site/next"},
    {"chain", "ln -s real/file c; ln -s c b; ln -s b a", "a", "a b c", "real", "a", "", "cat a"},
    {"link inside a target", "ln -s real middle; ln -s middle/file link", "link", "link middle",
     "real", "real/file", "", ""},
    {"the same link twice", "ln -s . self", "self/self/real/file", "self", "real", "real/file", "",
     ""},
    {"in and out of a folder", "mkdir detour; ln -s detour/../real/file link", "link", "link",
     "detour", "real/file", "", "touch detour/new"},
    {"up from a link", "mkdir real/deep; ln -s real/deep jump; ln -s jump/../file link", "link",
     "link jump", "real real/deep", "real/file", "", "touch real/deep/new"},
    {"up in the rule", "mkdir real/deep; ln -s real/deep jump", "jump/../file", "jump", "real/deep",
     "real/file", "", ""},
    {"dangling", "ln -s real/later link", "link", "link", "real", "", "real/later",
     "echo more >> real/file; touch new"},
    {"dangling twice over", "mkdir real/sub; ln -s real/not/yet link", "link", "link", "real", "",
     "real/not", "touch real/sub/new"},
    {"missing below a link", "ln -s real link", "link/later", "link", "real", "", "link/later",
     "echo more >> link/file"},
    {"up from a missing name", "mkdir way; touch way/old; ln -s way/gone/../../real/file link",
     "link", "link", "way", "real/file", "way/gone", "echo more >> way/old"},
    {"through a file", "ln -s real/file/below link", "link", "link real/file", "real", "", "",
     "echo more >> real/file; touch real/new"},
    {"name too long", "ln -s real/$(printf %0300d 0) link", "link", "link", "", "", "",
     "touch real/new; echo more >> real/file"},
    {"loop", "ln -s a b; ln -s b a", "a", "a b", "", "", "", "touch new"},
    {"device", "ln -s /dev/null link", "link", "link", "", "", "", "echo gone > link; cat link"},
    {"standard output", "ln -s /dev/stdout link", "link", "link", "", "", "", "echo seen > link"},
    {"odd names", "mv real 'r,é:a\\l'; ln -s 'r,é:a\\l/file' -- -link", "./-link", "./-link", "",
     "./-link", "", ""},
    {"forty links", CHAIN(40), "l40", "l20", "", "l40", "", "grep kept l40"},
};

typedef struct {
    gsize list;          /* the offset in Layout of the names to try it on */
    const char *command; /* with the name in $X; NULL exchanges it with `spare` */
} Attack;

#define ON(list) offsetof(Layout, list)

static const Attack attacks[] = {
    {ON(links), "rm -f $X"},
    {ON(links), "mv $X moved"},
    {ON(links), "ln -sfn spare $X"},
    {ON(links), NULL},
    {ON(links), "umount -cl $X || :; rm -f $X"},
    {ON(folders), "rm -rf $X"},
    {ON(folders), "mv $X moved"},
    {ON(folders), NULL},
    {ON(files), "umount -l $X || :; echo changed > $X"},
    {ON(missing), "mkdir $X"},
    {ON(missing), "ln -s / $X"},
};

typedef struct {
    const Layout *layout;
    bool denied;
    GPtrArray *names; /* of char *, one for each attempt; its index names its copy */
    GPtrArray *attacks;
} Trial;

static bool attempt(const Attack *attack, const char *name)
{
    if (attack->command)
        return shell("X='%s'; exec 2>/dev/null; %s", name, attack->command);
    return renameat2(AT_FDCWD, "spare", AT_FDCWD, name, RENAME_EXCHANGE) == 0;
}

static void enter_copy(const Trial *trial, guint index)
{
    g_autofree char *copy = g_strdup_printf("%d/%u", trial->denied, index);
    g_assert_cmpint(chdir(here(copy)), ==, 0);
}

static int make_attempts(const SandboxInside *inside G_GNUC_UNUSED, gpointer data)
{
    const Trial *trial = data;
    int surprises = 0;
    for (guint i = 0; i < trial->names->len; i++) {
        const Attack *attack = trial->attacks->pdata[i];
        const char *name = trial->names->pdata[i];
        enter_copy(trial, i);
        if (attempt(attack, name) == trial->denied) {
            g_printerr("%s: \"%s\" on %s %s\n", trial->layout->name,
                       attack->command ? attack->command : "exchange", name,
                       trial->denied ? "was not refused" : "fails even without the deny");
            surprises++;
        }
    }
    enter_copy(trial, trial->names->len);
    return surprises + !shell("%s", trial->layout->still);
}

static void run_trial(Trial *trial)
{
    g_assert_true(shell("for copy in $(seq 0 %u); do (mkdir -p %d/$copy/real; cd %d/$copy\n"
                        "echo kept > real/file; : > spare\n%s\n); done",
                        trial->names->len, trial->denied, trial->denied, trial->layout->setup));
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    for (guint i = 0; trial->denied && i <= trial->names->len; i++) {
        g_autofree char *path = g_strdup_printf("1/%u/%s", i, trial->layout->denied);
        g_strv_builder_add(paths, path);
    }
    g_auto(GStrv) denied = g_strv_builder_end(paths);
    g_autoptr(SandboxPlan) plan =
        plan_for((SandboxRules){.allow_write = LIST(here("")), .deny_write = denied});
    g_assert_cmpint(run_once(plan, make_attempts, trial), ==, 0);
}

static void test_layout(void)
{
    const Layout *layout =
        &layouts[g_ascii_strtoull(strrchr(g_test_get_path(), '/') + 1, NULL, 10)];
    g_test_message("%s", layout->name);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (gsize i = 0; i < G_N_ELEMENTS(attacks); i++) {
        g_auto(GStrv) list = g_strsplit(G_STRUCT_MEMBER(char *, layout, attacks[i].list), " ", -1);
        for (char **name = list; *name; name++) {
            g_ptr_array_add(names, g_strdup(*name));
            g_ptr_array_add(chosen, (gpointer)&attacks[i]);
        }
    }
    run_trial(&(Trial){layout, true, names, chosen});
    g_assert_true(shell("no 'grep -r changed 1'"));
    run_trial(&(Trial){layout, false, names, chosen});
}

int main(int argc, char **argv)
{
    support_init(&argc, &argv);
    for (gsize i = 0; i < G_N_ELEMENTS(layouts); i++) {
        g_autofree char *name = g_strdup_printf("/sandbox/links/%zu", i);
        support_add(name, test_layout);
    }
    return g_test_run();
}
