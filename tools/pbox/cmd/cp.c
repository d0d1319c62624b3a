// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "cmd/cmd.h"
#include "control/remote.h"
#include "copy/side.h"
#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/state.h"
#include "session/stored.h"
#include "text.h"
#include "units.h"

/* The PATH of NAME:PATH, or NULL for a path on the host. */
static const char *path_inside(const char *operand)
{
	size_t len = strcspn(operand, ":/");

	return len && operand[len] == ':' ? operand + len + 1 : NULL;
}

static void say_skipped(const char *below, const char *reason, const void *arg)
{
	const struct cmd_args *args = arg;
	const char *source = args->operands[0];
	__autofree char *path = xasprintf("%s%s", source,
					  below + (source[strlen(source) - 1] == '/'));
	__autojson json_t *notice = NULL;

	if (args->json) {
		notice = evidence_with_string(json_object(), "reason", reason);
		notice = evidence_with_string(notice, "skipped", path);
		json_dumpf(notice, stderr, JSON_COMPACT | JSON_ENSURE_ASCII);
		fputc('\n', stderr);
	} else {
		fputs("pbox: skipped ", stderr);
		pb_put_escaped(stderr, path, strlen(path));
		fputs(": ", stderr);
		pb_put_escaped(stderr, reason, strlen(reason));
		fputc('\n', stderr);
	}
}

static int check_path(const char *path, struct pb_error *err)
{
	if (!*path)
		return pb_fail_usage(err, "a path is empty; '.' is the working folder");
	if (strlen(path) >= PATH_MAX)
		return pb_fail(err, ENAMETOOLONG, "a path is longer than %d bytes", PATH_MAX - 1);
	return 0;
}

static int read_size(const char *text, uint64_t *size, struct pb_error *err)
{
	*size = COPY_SIZE_DEFAULT;
	if (text && pb_parse_size(text, size, err))
		return pb_context(err, "--max-size");
	if (*size > COPY_SIZE_MAX)
		return pb_fail_usage(err, "--max-size: the most is %lluG", COPY_SIZE_MAX >> 30);
	return 0;
}

/* The Supervisor hears from both ends, so its word on the copy is the one that counts. */
static int copy(const char *session, json_t *request, struct side *side, bool inward,
		json_t **totals, struct pb_error *err)
{
	__cleanup(remote_close) struct remote remote = REMOTE_INIT;
	int link[2] = { -1, -1 }, ret = remote_open(session, &remote, err);
	struct pb_error own;

	if (!ret && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link))
		ret = pb_fail_errno(err, "cannot make a socket");
	ret = ret ?: remote_request(&remote, "copy", json_incref(request), &link[1], 1, err);
	close_fd(&link[1]);

	side->link = link[0];
	if (!ret && inward)
		copy_send(side, &own);
	else if (!ret)
		copy_receive(side, &own);
	close_fd(&link[0]);
	return ret ?: remote_receive(&remote, totals, err);
}

static json_t *make_request(const struct cmd_args *args, const struct side *side, bool inward)
{
	__autofree char *cwd = getcwd(NULL, 0);
	const char *from = cwd && *side->path != '/' ? cwd : "";
	__autofree char *host = side->stream < 0 ? path_join(from, side->path) : xstrdup("-");

	return json_pack("{sb,so,sb,so,so,so,sb,sI}", "inward", inward, "here", stored_string(cwd),
			 "one_file", side->stream >= 0,
			 "path", stored_string(path_inside(args->operands[inward])),
			 "host_path", stored_string(host),
			 "user", stored_string(cmd_value(args, "user")),
			 "parents", side->parents, "max_size", (json_int_t)side->max_size);
}

static int cp_main(const struct cmd_args *args, struct pb_error *err)
{
	bool inward = path_inside(args->operands[1]);
	const char *inside = args->operands[inward], *host = args->operands[!inward];
	struct side side = {
		SIDE_INIT,
		.path = host,
		.parents = cmd_value(args, "parents"),
		.skipped = say_skipped,
		.arg = args,
	};
	__autojson json_t *request = NULL, *totals = NULL;
	__autofree char *session = NULL;
	char **secrets = NULL;
	int ret;

	if (!path_inside(inside) || path_inside(host))
		return pb_fail_usage(err, "one of the two must be NAME:PATH; %s",
				     "put ./ before a host path that has a colon");
	ret = check_path(host, err) ?: check_path(path_inside(inside), err) ?:
	      read_size(cmd_value(args, "max-size"), &side.max_size, err);
	if (ret)
		return ret;

	if (!strcmp(host, "-")) {
		side.stream = inward ? STDIN_FILENO : STDOUT_FILENO;
		side.path = inward ? "standard input" : "to standard output";
	} else if (inward) {
		ret = state_secrets(&secrets, err);
		side.secrets = secrets;
	}
	/* So that these are errors, which the evidence can name. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	session = must(strndup(inside, strcspn(inside, ":")));
	request = make_request(args, &side, inward);
	ret = ret ?: copy(session, request, &side, inward, &totals, err);
	strings_free(secrets);
	if (ret || !args->json || side.stream == STDOUT_FILENO)
		return ret;
	return cmd_put_json(json_incref(totals), err);
}

const struct command cmd_cp = {
	.name = "cp",
	.synopsis = "[OPTION]... {NAME:PATH DEST | SRC NAME:PATH}",
	.summary = "Copy a file or a tree out of a running sandbox, or into it",
	.details = "A copy to a folder that exists goes into it; FOLDER/. copies what it holds.\n"
		   "As DEST or SRC, - is the bytes of one file on stdout or stdin.  A file is\n"
		   "replaced only once all of it has come.  The evidence keeps the contents.\n",
	.example = "pbox cp --parents solution.py box:/work/src/",
	.options = (const struct cmd_option[]) {
		{ "user", "USER[:GROUP]", "read or write inside as this user" },
		{ "max-size", "SIZE", "fail if the files add up to more (64G)" },
		{ "parents", NULL, "make the folders that lead to the destination" },
		{}
	},
	.min_operands = 2,
	.max_operands = 2,
	.run = cp_main,
};
