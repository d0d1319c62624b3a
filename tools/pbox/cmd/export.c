// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "changes/export.h"
#include "cmd/changes.h"
#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/fs.h"

/**
 * struct output - where the layer goes
 * @path: as it was given
 * @fd: open for writing, or -1
 * @draft: the name that it has until it is whole, or NULL
 */
struct output {
	const char *path;
	int fd;
	char *draft;
};

static void output_free(struct output *output)
{
	close_fd(&output->fd);
	if (output->draft)
		unlink(output->draft);
	free(output->draft);
}

static bool is_stdout(const struct output *output)
{
	return !strcmp(output->path, "-");
}

static bool is_descriptor(const char *path)
{
	const char *number = path_below(path, "/dev/fd") ?: path_below(path, "/proc/self/fd");

	return number ? !strchr(number, '/') : !strcmp(path, "/dev/stdout");
}

/*
 * A symlink is replaced like a file, since a sandbox may have left it.  And one that still runs
 * may swap its FIFO for a symlink at any time, so the name is looked up once.
 */
static int output_open(struct output *output, struct pb_error *err)
{
	__autoclose int found = open(output->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	const int flags = O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC;
	char path[FD_PATH_SIZE];
	struct stat st;

	if (is_stdout(output)) {
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (is_descriptor(output->path)) {
		output->fd = open(output->path, flags);
	} else if (found >= 0 && !fstat(found, &st) && !S_ISREG(st.st_mode) &&
		   !S_ISLNK(st.st_mode)) {
		output->fd = open(fd_path(found, path), flags);
	} else {
		__autofree char *draft = xasprintf("%s.XXXXXX", output->path);

		output->fd = mkostemp(draft, O_CLOEXEC);
		output->draft = output->fd < 0 ? NULL : xstrdup(draft);
	}
	if (output->fd < 0)
		return pb_fail_errno(err, "cannot write %s", output->path);
	if (isatty(output->fd))
		return pb_fail_usage(err, "a layer is not for a terminal; give a FILE, or a pipe");
	return 0;
}

static int output_finish(struct output *output, struct pb_error *err)
{
	if (!output->draft)
		return 0;
	if (fsync(output->fd) || rename(output->draft, output->path))
		return pb_fail_errno(err, "cannot write %s", output->path);
	free(output->draft);
	output->draft = NULL;
	return 0;
}

/* By another name than "-" too. */
static bool shares_stdout(const struct output *output)
{
	struct stat mine, standard;

	return !fstat(output->fd, &mine) && !fstat(STDOUT_FILENO, &standard) &&
	       mine.st_dev == standard.st_dev && mine.st_ino == standard.st_ino;
}

static int put_summary(const struct output *output, const struct export_summary *summary, bool json,
		       struct pb_error *err)
{
	__autofree char *digest = xasprintf("sha256:%s", summary->sha256);
	json_t *object;

	if (!json) {
		puts(digest);
		return 0;
	}
	object = json_pack("{ss,sI,sI}", "digest", digest, "size", (json_int_t)summary->size,
			   "entries", (json_int_t)summary->entries);
	return cmd_put_json(evidence_with_string(object, "file", output->path), err);
}

static int export_main(const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(output_free) struct output output = { .path = args->operands[1], .fd = -1 };
	__autochanges struct changes changes = CHANGES_INIT;
	struct export_summary summary;
	int status = EXIT_SUCCESS;
	int ret = changes_open(&changes, args->operands[0], false, err) ?:
		  output_open(&output, err) ?:
		  export_changes(&changes, output.fd, change_omitted, &status, &summary, err) ?:
		  output_finish(&output, err);

	if (ret)
		return ret;
	for (size_t i = 0; i < changes.layout.count; i++)
		change_explain_writable(&changes, i);
	if (!shares_stdout(&output))
		ret = put_summary(&output, &summary, args->json, err);
	return ret ?: status;
}

const struct command cmd_export = {
	.name = "export",
	.synopsis = "[OPTION]... NAME FILE",
	.summary = "Write a sandbox's changes as an OCI image layer",
	.details = "The layer is an uncompressed tar, and its digest is printed.  A FILE of - is\n"
		   "standard output.  If a name cannot be in a layer, the rest is written and the\n"
		   "status is 1.\n",
	.example = "pbox export build layer.tar",
	.min_operands = 2,
	.max_operands = 2,
	.run = export_main,
};
