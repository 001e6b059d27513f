/* The `serve` of the main program, which only runs sampler-serve. serve.mk says why. */
#include "cli/command.h"
#include "cli/message.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

static int run_serve(int argc, char **argv)
{
    static const char *const places[] = {"sampler-serve", "../libexec/sampler/sampler-serve"};
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = self ? g_path_get_dirname(self) : NULL;
    char program[] = "sampler", command[] = "serve";
    g_autofree char **arguments = g_new(char *, (size_t)argc + 2);
    arguments[0] = program;
    arguments[1] = command;
    memcpy(arguments + 2, argv + 1, (size_t)argc * sizeof *argv);

    struct error err;
    fail(&err, 0,
         "install the package, or build with `make` and keep sampler-serve beside sampler; the "
         "static binary comes without it\n"
         "`sampler attach PID --every 1m -o cpu-%t.pb.gz` profiles continuously without a server",
         "`serve` needs the program sampler-serve, which is not installed with this sampler");
    for (size_t index = 0; folder && index < G_N_ELEMENTS(places); index++) {
        g_autofree char *path = g_build_filename(folder, places[index], NULL);
        if (access(path, F_OK) == 0 && execv(path, arguments) != 0)
            fail(&err, errno, "install it again", "cannot run %s", path);
    }
    return message_error(&err);
}

static const struct command serve_command = {
    "serve", "PID", "Answer /debug/pprof/ requests for a process", 75, run_serve};
REGISTER_COMMAND(serve_command);
