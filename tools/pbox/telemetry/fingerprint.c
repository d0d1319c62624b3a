// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "telemetry/fingerprint.h"

#define READ_SIZE	(1 << 20)

/* The paths of the files below @top, or "" if it is a file itself; then NULL. */
struct walk {
	const char *top;
	char **files;
	size_t count, entries;
};

static void walk_free(struct walk *walk)
{
	strings_free(walk->files);
}

static int visit(struct walk *walk, const char *below, unsigned int depth, struct pb_error *err)
{
	__autofree char *path = path_join(walk->top, below);
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;
	struct stat st;

	if (++walk->entries > FINGERPRINT_ENTRIES_MAX || depth > FINGERPRINT_DEPTH_MAX)
		return pb_fail(err, E2BIG, "%s has more than %d entries or %d levels", walk->top,
			       FINGERPRINT_ENTRIES_MAX, FINGERPRINT_DEPTH_MAX);
	if (stat(path, &st))
		return pb_fail_errno(err, "cannot read %s", path);
	if (S_ISREG(st.st_mode)) {
		walk->files = xgrow(walk->files, walk->count + 1, sizeof(*walk->files));
		walk->files[walk->count++] = xstrdup(below);
		return 0;
	}
	if (!S_ISDIR(st.st_mode))
		return pb_fail(err, EINVAL, "%s is neither a file nor a folder", path);
	listing = opendir(path);
	while (listing && (entry = next_entry(listing))) {
		__autofree char *child = xasprintf("%s%s%s", below, *below ? "/" : "", entry->d_name);

		if (visit(walk, child, depth + 1, err))
			return -err->code;
	}
	return !listing || errno ? pb_fail_errno(err, "cannot list %s", path) : 0;
}

static int by_bytes(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static int stamp(struct walk *walk, char hex[SHA256_HEX_SIZE], struct pb_error *err)
{
	__cleanup(digest_release) struct digest digest = {};
	struct stat st;

	if (visit(walk, "", 0, err))
		return -err->code;
	if (!walk->files)
		return pb_fail(err, ENOENT, "%s has no file in it", walk->top);
	qsort(walk->files, walk->count, sizeof(*walk->files), by_bytes);
	for (char **file = walk->files; *file; file++) {
		__autofree char *path = path_join(walk->top, *file);

		if (stat(path, &st))
			return pb_fail_errno(err, "cannot read %s", path);
		digest_add(&digest, *file, strlen(*file) + 1);
		digest_add(&digest, &st.st_ino, sizeof(st.st_ino));
		digest_add(&digest, &st.st_size, sizeof(st.st_size));
		digest_add(&digest, &st.st_ctim, sizeof(st.st_ctim));
	}
	return digest_finish(&digest, hex, err);
}

static int hash_file(const char *path, struct loop *loop, char hex[SHA256_HEX_SIZE],
		     struct pb_error *err)
{
	__autoclose int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	__cleanup(digest_release) struct digest digest = {};
	__autofree char *buffer = must(malloc(READ_SIZE));
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, buffer, READ_SIZE)) > 0) {
		digest_add(&digest, buffer, got);
		loop_wait(loop, 0);
		if (loop->signals)
			return pb_fail(err, EINTR, "interrupted while hashing %s", path);
	}
	return got ? pb_fail_errno(err, "cannot read %s", path) : digest_finish(&digest, hex, err);
}

int fingerprint_take(const char *path, struct loop *loop, struct fingerprint *print,
		     struct pb_error *err)
{
	__cleanup(walk_free) struct walk walk = { .top = path };
	__cleanup(digest_release) struct digest digest = {};

	print->path = path_absolute(path);
	if (!print->path)
		return pb_fail_errno(err, "cannot find %s", path);
	if (stamp(&walk, print->stamp, err))
		return -err->code;
	for (char **file = walk.files; file && *file; file++) {
		__autofree char *whole = path_join(path, *file);

		if (hash_file(whole, loop, print->sha256, err))
			return -err->code;
		if (!**file)
			return 0;
		digest_add(&digest, print->sha256, SHA256_HEX_SIZE - 1);
		digest_add(&digest, "  ", 2);
		digest_add(&digest, *file, strlen(*file) + 1);
	}
	return digest_finish(&digest, print->sha256, err);
}

bool fingerprint_holds(const struct fingerprint *print)
{
	__cleanup(walk_free) struct walk walk = { .top = print->path };
	char now[SHA256_HEX_SIZE];
	struct pb_error ignored;

	return !print->path || (!stamp(&walk, now, &ignored) && !strcmp(now, print->stamp));
}
