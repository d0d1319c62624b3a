// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

#include "cmd/output.h"
#include "session/alloc.h"
#include "session/fs.h"

void output_free(struct output *output)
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
int output_open(struct output *output, const char *what, struct pb_error *err)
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
		return pb_fail_usage(err, "%s is not for a terminal; give a FILE, or a pipe", what);
	return 0;
}

int output_finish(struct output *output, struct pb_error *err)
{
	if (!output->draft)
		return 0;
	if (fsync(output->fd) || rename(output->draft, output->path))
		return pb_fail_errno(err, "cannot write %s", output->path);
	free(output->draft);
	output->draft = NULL;
	return 0;
}

bool output_shares_stdout(const struct output *output)
{
	struct stat mine, standard;

	return !fstat(output->fd, &mine) && !fstat(STDOUT_FILENO, &standard) &&
	       mine.st_dev == standard.st_dev && mine.st_ino == standard.st_ino;
}
