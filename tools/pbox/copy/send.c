// SPDX-License-Identifier: GPL-2.0
/*
 * The end that reads.  Each entry is pinned with O_PATH, and is opened only once
 * it is known to be a plain file or a folder, so no swap can make it anything else.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "copy/side.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/fs.h"

#define SECRET		"it is pbox's own state, key or evidence"
#define STREAM_MODE	0644

struct sender {
	const struct side *side;
	struct trail trail;
	uint64_t size;
	unsigned int entries;
	struct stat *secrets;
	size_t nr_secrets;
	char buffer[COPY_CHUNK];
};

static int send_entry(struct sender *sender, int fd, const char *name, struct pb_error *err);

static int fail(const struct sender *sender, int code, const char *reason, struct pb_error *err)
{
	return side_fail(sender->side, "read", sender->trail.path, code, reason, err);
}

static int put_mark(const struct sender *sender, enum copy_type type, uint64_t offset, size_t len,
		    struct pb_error *err)
{
	const struct copy_header header = { .type = type, .offset = offset };

	return copy_put(sender->side->link, &header, sender->buffer, len, err);
}

static int put_entry(struct sender *sender, enum copy_type type, const struct stat *st,
		     const char *name, const char *detail, struct pb_error *err)
{
	const struct copy_header header = {
		.type = type,
		.mode = st->st_mode & ACCESSPERMS,
		.device = st->st_dev,
		.inode = st->st_ino,
	};
	int len = snprintf(sender->buffer, sizeof(sender->buffer), "%s%c%s", name, '\0', detail);

	return copy_put(sender->side->link, &header, sender->buffer, len, err);
}

/* Holes count too: a stream, or a disk that has none, must store them as zeros. */
static int spend(struct sender *sender, uint64_t size, struct pb_error *err)
{
	__autofree char *reason = NULL;

	if (size <= sender->side->max_size - sender->size) {
		sender->size += size;
		return 0;
	}
	reason = xasprintf("the copy would exceed %" PRIu64 " bytes; see --max-size",
			   sender->side->max_size);
	return fail(sender, EFBIG, reason, err);
}

/* The receiver may give up while stdin has nothing to say, and the link then closes. */
static int send_stream(struct sender *sender, struct pb_error *err)
{
	const struct side *side = sender->side;
	struct pollfd fds[] = { { side->stream, POLLIN, 0 }, { side->link, POLLIN, 0 } };
	const struct stat st = { .st_mode = STREAM_MODE };
	int ret = put_entry(sender, COPY_FILE, &st, "", "", err);

	while (!ret) {
		ssize_t got;

		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			return fail(sender, errno, NULL, err);
		if (fds[1].revents)
			return fail(sender, ECANCELED, NULL, err);

		got = read(side->stream, sender->buffer, sizeof(sender->buffer));
		if (!got)
			return put_mark(sender, COPY_FILE_END, sender->size, 0, err);
		if (got > 0)
			ret = spend(sender, got, err) ?:
			      put_mark(sender, COPY_DATA, sender->size - got, got, err);
		else if (errno != EAGAIN)
			ret = fail(sender, errno, NULL, err);
	}
	return ret;
}

/* Moves @at past any hole, and returns where the data from there ends. */
static off_t find_data(int fd, off_t *at, off_t size)
{
	off_t start = lseek(fd, *at, SEEK_DATA), end;

	if (start < 0 && errno != ENXIO)
		return size;
	*at = start < 0 || start > size ? size : start;
	end = lseek(fd, *at, SEEK_HOLE);
	return end <= *at || end > size ? size : end;
}

/* No further than its size at the start, since a writer could keep ahead for ever. */
static int send_file(struct sender *sender, int pinned, const struct stat *st, const char *name,
		     struct pb_error *err)
{
	char path[FD_PATH_SIZE];
	__autoclose int fd = open(fd_path(pinned, path), O_RDONLY | O_CLOEXEC);
	off_t at = 0, end = 0, size = st->st_size;
	int ret;

	if (fd < 0)
		return fail(sender, errno, NULL, err);
	ret = spend(sender, size, err) ?: put_entry(sender, COPY_FILE, st, name, "", err);

	while (!ret && at < size) {
		ssize_t got;

		if (at == end) {
			end = find_data(fd, &at, size);
			continue;
		}
		got = pread(fd, sender->buffer, MIN(end - at, COPY_CHUNK), at);
		if (got < 0)
			return fail(sender, errno, NULL, err);
		if (!got)
			break;
		ret = put_mark(sender, COPY_DATA, at, got, err);
		at += got;
	}
	return ret ?: put_mark(sender, COPY_FILE_END, at, 0, err);
}

static int send_link(struct sender *sender, int pinned, const struct stat *st, const char *name,
		     struct pb_error *err)
{
	__autofree char *target = must(calloc(1, PATH_MAX + 1));

	if (readlinkat(pinned, "", target, PATH_MAX) < 0)
		return fail(sender, errno, NULL, err);
	return put_entry(sender, COPY_LINK, st, name, target, err);
}

static int skip(struct sender *sender, const char *name, const char *reason, struct pb_error *err)
{
	const struct side *side = sender->side;

	if (sender->trail.depth == 1)
		return fail(sender, EINVAL, reason, err);
	if (side->skipped)
		side->skipped(sender->trail.path, reason, side->arg);
	return put_entry(sender, COPY_SKIPPED, &(struct stat){}, name, reason, err);
}

static int send_child(struct sender *sender, int dir, const char *name, struct pb_error *err)
{
	int fd, ret;

	if (++sender->entries >= COPY_ENTRIES_MAX)
		return fail(sender, EFBIG, "the tree has too many entries; copy its parts", err);
	if (trail_enter(&sender->trail, name))
		return fail(sender, errno, "the tree is too deep; copy its parts", err);

	fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd >= 0)
		ret = send_entry(sender, fd, name, err);
	else if (errno == ENOENT)
		ret = skip(sender, name, "it was removed meanwhile", err);
	else
		ret = fail(sender, errno, NULL, err);
	close_fd(&fd);
	trail_leave(&sender->trail);
	return ret;
}

static int send_folder(struct sender *sender, int pinned, const struct stat *st, const char *name,
		       struct pb_error *err)
{
	__autoclosedir DIR *listing = open_listing(pinned, ".");
	const struct dirent *entry;
	int ret;

	if (!listing)
		return fail(sender, errno, NULL, err);
	ret = put_entry(sender, COPY_FOLDER, st, name, "", err);
	while (!ret && (entry = next_entry(listing)))
		ret = send_child(sender, pinned, entry->d_name, err);
	if (!ret && errno && errno != ENOENT)
		return fail(sender, errno, NULL, err);
	return ret ?: put_mark(sender, COPY_FOLDER_END, 0, 0, err);
}

static bool is_secret(const struct sender *sender, const struct stat *st)
{
	for (size_t i = 0; i < sender->nr_secrets; i++) {
		if (sender->secrets[i].st_dev == st->st_dev &&
		    sender->secrets[i].st_ino == st->st_ino)
			return true;
	}
	return false;
}

static int send_entry(struct sender *sender, int fd, const char *name, struct pb_error *err)
{
	struct stat st;

	if (fstat(fd, &st))
		return fail(sender, errno, NULL, err);
	if (is_kernel_file(fd))
		return skip(sender, name, KERNEL_FILE, err);
	if (is_secret(sender, &st))
		return skip(sender, name, SECRET, err);

	switch (st.st_mode & S_IFMT) {
	case S_IFREG:
		return send_file(sender, fd, &st, name, err);
	case S_IFDIR:
		if (sender->side->one_file)
			return fail(sender, EISDIR, "it is a folder; name a destination", err);
		return send_folder(sender, fd, &st, name, err);
	case S_IFLNK:
		return send_link(sender, fd, &st, name, err);
	default:
		return skip(sender, name, SPECIAL_FILE, err);
	}
}

static int list_secrets(struct sender *sender, struct pb_error *err)
{
	const struct side *side = sender->side;
	__autofree char *real = side->secrets ? realpath(side->path, NULL) : NULL;

	for (char *const *secret = side->secrets; secret && *secret; secret++) {
		if (real && path_below(real, *secret))
			return fail(sender, EACCES, SECRET, err);
		sender->secrets = xgrow(sender->secrets, sender->nr_secrets, sizeof(struct stat));
		sender->nr_secrets += !stat(*secret, &sender->secrets[sender->nr_secrets]);
	}
	return 0;
}

char *copy_top_name(const char *path)
{
	size_t end = strlen(path), start;

	while (end && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (end - start <= 2 && strspn(path + start, ".") == end - start)
		start = end;
	return must(strndup(path + start, end - start));
}

static int send_top(struct sender *sender, struct pb_error *err)
{
	const struct side *side = sender->side;
	__autofree char *name = copy_top_name(side->path);
	__autoclose int fd = side_open(side, side->path, 0);

	if (fd < 0 || trail_enter(&sender->trail, name))
		return fail(sender, errno, NULL, err);
	return list_secrets(sender, err) ?: send_entry(sender, fd, name, err);
}

int copy_send(const struct side *side, struct pb_error *err)
{
	__autofree struct sender *sender = xnew(struct sender);
	int ret;

	sender->side = side;
	ret = side->stream < 0 ? send_top(sender, err) : send_stream(sender, err);
	ret = ret ?: put_mark(sender, COPY_END, 0, 0, err);
	if (ret)
		copy_put_failure(side->link, err);
	free(sender->secrets);
	return ret;
}
