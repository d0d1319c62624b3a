// SPDX-License-Identifier: GPL-2.0
/*
 * The end that writes.  Below the top it takes one name at a time from a pinned
 * folder and follows no symlink, so nothing lands outside the destination.
 */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "copy/draft.h"
#include "copy/place.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "text.h"

struct receiver {
	const struct side *side;
	struct place top;
	struct trail trail;
	struct copy_packet packet;
};

static int receive_entry(struct receiver *receiver, int dir, const char *name,
			 struct pb_error *err);

static int fail(const struct receiver *receiver, int code, const char *reason,
		struct pb_error *err)
{
	const struct place *top = &receiver->top;
	__autofree char *below = xasprintf("%s%s%s", top->within ? "/" : "",
					   top->within ? top->name : "", receiver->trail.path);

	return side_fail(receiver->side, "write", below, code, reason, err);
}

static int next(struct receiver *receiver, struct pb_error *err)
{
	return copy_get(receiver->side->link, &receiver->packet, err);
}

static int expect(const struct receiver *receiver, enum copy_type type, struct pb_error *err)
{
	return receiver->packet.header.type == type ? 0 : fail(receiver, EPROTO, NULL, err);
}

static int put_raw(int fd, const char *data, size_t len)
{
	struct pollfd room = { fd, POLLOUT, 0 };

	while (len) {
		ssize_t put = write(fd, data, len);

		if (put < 0 && (errno != EAGAIN || poll(&room, 1, -1) < 0))
			return -1;
		if (put > 0) {
			data += put;
			len -= put;
		}
	}
	return 0;
}

/* A terminal would take some of a sandbox's bytes for orders. */
static int put_stream(int fd, const char *data, size_t len)
{
	__autofree char *text = NULL;
	const char *end = data + len;
	FILE *out;

	if (!isatty(fd))
		return put_raw(fd, data, len);

	out = must(open_memstream(&text, &len));
	for (const char *stop; (stop = memchr(data, '\n', end - data)); data = stop + 1) {
		pb_put_escaped(out, data, stop - data);
		fputc('\n', out);
	}
	pb_put_escaped(out, data, end - data);
	fclose(out);
	return put_raw(fd, text, len);
}

static int put_hole(int fd, uint64_t len)
{
	__autofree char *zeros = len ? must(calloc(1, COPY_CHUNK)) : NULL;

	for (size_t part; len; len -= part) {
		part = MIN(len, COPY_CHUNK);
		if (put_stream(fd, zeros, part))
			return -1;
	}
	return 0;
}

static int receive_stream(struct receiver *receiver, struct pb_error *err)
{
	const struct copy_packet *packet = &receiver->packet;
	int fd = receiver->side->stream, ret;
	uint64_t at = 0;

	if (packet->header.type == COPY_FOLDER)
		return fail(receiver, EISDIR, "the source is a folder; name a destination", err);

	ret = expect(receiver, COPY_FILE, err);
	while (!ret && packet->header.type != COPY_FILE_END) {
		ret = next(receiver, err);
		if (!ret && packet->header.type != COPY_FILE_END)
			ret = expect(receiver, COPY_DATA, err);
		if (!ret && packet->header.offset < at)
			ret = fail(receiver, EPROTO, NULL, err);
		if (!ret && (put_hole(fd, packet->header.offset - at) ||
			     put_stream(fd, packet->data, packet->len)))
			ret = fail(receiver, errno, NULL, err);
		at = packet->header.offset + packet->len;
	}
	return ret;
}

static int receive_file(struct receiver *receiver, int dir, const char *name, struct pb_error *err)
{
	__cleanup(draft_close) struct draft draft = DRAFT_INIT;
	const struct copy_packet *packet = &receiver->packet;
	int ret;

	if (draft_open(&draft, receiver->side, dir, name, packet->header.mode))
		return fail(receiver, errno, errno == EINVAL ? SPECIAL_FILE : NULL, err);

	while (!(ret = next(receiver, err)) && packet->header.type == COPY_DATA) {
		if (draft_write(&draft, packet->data, packet->len, packet->header.offset))
			return fail(receiver, errno, NULL, err);
	}
	ret = ret ?: expect(receiver, COPY_FILE_END, err);
	if (!ret && draft_commit(&draft, packet->header.offset))
		return fail(receiver, errno, NULL, err);
	return ret;
}

static int receive_child(struct receiver *receiver, int dir, struct pb_error *err)
{
	__autofree char *name = xstrdup(receiver->packet.data);
	int ret;

	if (trail_enter(&receiver->trail, name))
		return fail(receiver, errno, NULL, err);
	ret = receive_entry(receiver, dir, name, err);
	trail_leave(&receiver->trail);
	return ret;
}

/* One that is there keeps its permissions.  A new one stays writable until it is full. */
static int receive_folder(struct receiver *receiver, int dir, const char *name,
			  struct pb_error *err)
{
	mode_t mode = receiver->packet.header.mode & ACCESSPERMS, lent = 0700 & ~mode;
	bool made = !mkdirat(dir, name, mode | lent);
	__autoclose int folder = -1;
	char path[FD_PATH_SIZE];
	struct stat st;
	int ret;

	if (made || errno == EEXIST)
		folder = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0)
		return fail(receiver, errno, NULL, err);
	if (is_kernel_file(folder))
		return fail(receiver, EINVAL, KERNEL_FILE, err);

	for (ret = next(receiver, err); !ret && receiver->packet.header.type != COPY_FOLDER_END;)
		ret = receive_child(receiver, folder, err) ?: next(receiver, err);

	if (!ret && made && lent &&
	    (fstat(folder, &st) || chmod(fd_path(folder, path), st.st_mode & ALLPERMS & ~lent)))
		return fail(receiver, errno, NULL, err);
	return ret;
}

static int receive_entry(struct receiver *receiver, int dir, const char *name,
			 struct pb_error *err)
{
	const struct copy_packet *packet = &receiver->packet;
	const struct side *side = receiver->side;

	switch (packet->header.type) {
	case COPY_FILE:
		return receive_file(receiver, dir, name, err);
	case COPY_FOLDER:
		return receive_folder(receiver, dir, name, err);
	case COPY_LINK:
		if (draft_symlink(copy_detail(packet), dir, name))
			return fail(receiver, errno, NULL, err);
		return 0;
	case COPY_SKIPPED:
		if (side->skipped)
			side->skipped(receiver->trail.path, copy_detail(packet), side->arg);
		return 0;
	default:
		return fail(receiver, EPROTO, NULL, err);
	}
}

static int receive_top(struct receiver *receiver, struct pb_error *err)
{
	const struct copy_packet *packet = &receiver->packet;
	struct place *top = &receiver->top;

	if (receiver->side->stream >= 0)
		return receive_stream(receiver, err);
	if (trail_enter(&receiver->trail, packet->data) ||
	    (packet->header.type != COPY_FILE && packet->header.type != COPY_FOLDER))
		return fail(receiver, EPROTO, NULL, err);
	return place_find(receiver->side, packet, top, err) ?:
	       receive_entry(receiver, top->dir, top->name, err);
}

int copy_receive(const struct side *side, struct pb_error *err)
{
	__autofree struct receiver *receiver = xnew(struct receiver);
	struct pb_error ignored;
	int ret;

	receiver->side = side;
	receiver->top.dir = -1;
	ret = next(receiver, err) ?: receive_top(receiver, err) ?: next(receiver, err) ?:
	      expect(receiver, COPY_END, err);
	place_free(&receiver->top);

	if (ret)
		copy_put_failure(side->link, err);
	else
		copy_put(side->link, &(struct copy_header){ .type = COPY_DONE }, NULL, 0, &ignored);
	return ret;
}
