// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "evidence/evidence.h"
#include "session/leftovers.h"
#include "text.h"

struct gc {
	bool json;
	int status;
};

static void report(const char *kind, const char *name, const struct pb_error *failure, void *arg)
{
	struct gc *gc = arg;
	struct pb_error err;

	if (!failure && gc->json) {
		json_t *object = json_pack("{ss,sb}", "kind", kind, "removed", true);

		if (cmd_put_json(evidence_with_string(object, "name", name), &err))
			failure = &err;
	} else if (!failure) {
		printf("removed %s ", kind);
		pb_put_escaped(stdout, name, strlen(name));
		putchar('\n');
	}
	if (failure) {
		pb_error_print("pbox", failure, gc->json);
		gc->status = EXIT_FAILURE;
	}
}

static int gc_main(const struct cmd_args *args, struct pb_error *err)
{
	struct gc gc = { .json = args->json };

	leftovers_clear(report, &gc);
	if (cmd_value(args, "evidence"))
		leftovers_clear_evidence(report, &gc);
	return gc.status;
}

const struct command cmd_gc = {
	.name = "gc",
	.synopsis = "[OPTION]...",
	.summary = "Clear what killed Supervisors left on the host",
	.details = "It removes their processes, cgroups and mounts, and detaches sandboxes whose\n"
		   "cgroup is gone.  Running sessions stay, and so do a session's changes, which\n"
		   "'pbox rm' drops.  Evidence stays unless --evidence is given, and under\n"
		   "retention it stays even then.\n",
	.example = "pbox gc --json",
	.options = (const struct cmd_option[]) {
		{ "evidence", NULL, "also delete the expired evidence of removed sessions" },
		{}
	},
	.run = gc_main,
};
