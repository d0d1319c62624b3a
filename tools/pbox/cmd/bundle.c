// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "bundle/create.h"
#include "bundle/show.h"
#include "cmd/cmd.h"
#include "evidence/evidence.h"
#include "evidence/retention.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/settings.h"
#include "session/state.h"
#include "text.h"

static int read_order(const struct cmd_args *args, struct bundle_order *order,
		      const char **attachments, struct pb_error *err)
{
	const char *valid_for = cmd_value(args, "valid-for");
	struct config config = {};

	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct cmd_given *given = &args->given[i];

		if (!*given->value)
			return pb_fail_usage(err, "--%s needs a value", given->name);
		if (!strcmp(given->name, "attach"))
			*attachments++ = given->value;
		else if (given->value != cmd_value(args, given->name))
			return pb_fail_usage(err, "give --%s only once", given->name);
	}
	if (valid_for && set_valid_for(&config, valid_for, err))
		return pb_context(err, "--valid-for");
	order->valid_for = (int64_t)(config.valid_for / NSEC_PER_SEC);
	order->sessions = args->operands;
	order->plan = cmd_value(args, "plan");
	order->claim = cmd_value(args, "claim");
	order->path = cmd_value(args, "output");
	return order->path ? 0 : pb_fail_usage(err, "name the bundle's folder with -o");
}

static int open_key(const char *uri, struct signing_key **key, struct pb_error *err)
{
	__autofree char *folder = NULL;

	if (uri)
		return key_open(uri, key, err);
	return state_make(STATE_KEYS, &folder, err) ?: key_open_default(folder, key, err);
}

/* Only root starts sandboxes, and someone else may have no state folder. */
static void hide(const char *path, bool json)
{
	__autofree char *real = path ? realpath(path, NULL) : NULL;
	struct pb_error err;

	if (real && !geteuid() && state_hide(real, &err)) {
		pb_context(&err, "warning: a sandbox that is given its folder will see %s", real);
		pb_error_print("pbox", &err, json);
	}
}

static int report(const struct cmd_args *args, const char *path, const struct bundle_made *made,
		  struct pb_error *err)
{
	char time[PB_UNIT_SIZE];
	json_t *object;

	if (args->json) {
		object = json_pack("{sI,sO}", "valid_through_unix",
				   (json_int_t)made->valid_through_unix, "bundle", made->doc);
		return cmd_put_json(evidence_with_string(object, "path", path), err);
	}
	fputs("sealed: ", stdout);
	pb_put_escaped(stdout, path, strlen(path));
	printf("\n  good until  %s%s\n", format_second(made->valid_through_unix, time),
	       made->cut_short ? ", when a session expires: sooner than --valid-for asks" : "");
	bundle_show(made->doc);
	return 0;
}

static int bundle_main(const struct cmd_args *args, struct pb_error *err)
{
	__autofree const char **attachments = must(calloc(args->nr_given + 1, sizeof(char *)));
	struct bundle_order order = { .attachments = attachments };
	const char *uri = cmd_value(args, "key");
	struct bundle_made made = {};
	int ret;

	ret = read_order(args, &order, attachments, err) ?: open_key(uri, &order.key, err);
	if (ret)
		return ret;
	if (uri)
		hide(key_path(order.key), args->json);
	/* A limit on file size is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	ret = bundle_create(&order, &made, err);
	if (ret) {
		pb_context(err, "cannot make the bundle");
	} else {
		hide(order.path, args->json);
		ret = report(args, order.path, &made, err);
	}
	json_decref(made.doc);
	key_close(order.key);
	return ret;
}

const struct command cmd_bundle = {
	.name = "bundle",
	.synopsis = "-o OUT [--plan TASKS] [--claim FILE] [--attach FILE] [OPTION]... DIR...",
	.summary = "Make one signed folder of a whole run's evidence",
	.details = "It verifies and copies each session, and counts failures, retries and missing\n"
		   "tasks.  An unsealed session counts as a failed attempt; a damaged one, or the\n"
		   "same one twice, is refused.  'pbox verify --level' judges the result.\n",
	.example = "pbox bundle -o run --plan tasks.txt --claim claim.json evidence/*",
	.options = (const struct cmd_option[]) {
		{ "output", "OUT", "or -o: a new or empty folder" },
		{ "plan", "TASKS", "a name a line, or JSON Lines with \"task\" or \"id\"" },
		{ "claim", "FILE", "the ARL claim to attest (default: the sessions' own)" },
		{ "attach", "FILE", "another file to sign with it; may be repeated" },
		{ "key", "URI", "the signing key, as for 'pbox run'" },
		{ "valid-for", "T", "from its first measurement; never beyond its sessions' own" },
		{}
	},
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = bundle_main,
};
