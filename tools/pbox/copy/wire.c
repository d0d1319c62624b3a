// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/socket.h>

#include "copy/wire.h"

static int fail_link(int code, struct pb_error *err)
{
	if (code == EPIPE || code == ECONNRESET)
		return pb_fail(err, ECANCELED, "the other end of the copy has gone");
	return pb_fail(err, code, "the copy was cut short: %s", strerror(code));
}

int copy_put(int link, const struct copy_header *header, const void *data, size_t len,
	     struct pb_error *err)
{
	struct iovec parts[] = { { (void *)header, sizeof(*header) }, { (void *)data, len } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };

	return sendmsg(link, &message, MSG_NOSIGNAL) < 0 ? fail_link(errno, err) : 0;
}

int copy_get(int link, struct copy_packet *packet, struct pb_error *err)
{
	struct iovec parts[] = {
		{ &packet->header, sizeof(packet->header) }, { packet->data, COPY_CHUNK }
	};
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	ssize_t got = recvmsg(link, &message, 0);

	/* A peer that closed with packets unread causes one reset, ahead of its last words. */
	if (got < 0 && errno == ECONNRESET)
		got = recvmsg(link, &message, 0);
	if (got <= 0)
		return fail_link(got ? errno : EPIPE, err);
	if ((size_t)got < sizeof(packet->header) || message.msg_flags & MSG_TRUNC)
		return fail_link(EPROTO, err);

	packet->len = got - sizeof(packet->header);
	packet->data[packet->len] = '\0';
	return 0;
}

void copy_put_failure(int link, const struct pb_error *failure)
{
	const struct copy_header header = { .type = COPY_FAILED, .mode = failure->code };
	struct pb_error ignored;

	copy_put(link, &header, failure->text, strlen(failure->text), &ignored);
}

const char *copy_detail(const struct copy_packet *packet)
{
	size_t len = strlen(packet->data);

	return packet->data + len + (len < packet->len);
}

int trail_enter(struct trail *trail, const char *name)
{
	size_t used = strlen(trail->path), len = strlen(name);

	if (strchr(name, '/') || !strcmp(name, ".") || !strcmp(name, "..") ||
	    (!len && trail->depth)) {
		errno = EPROTO;
		return -1;
	}
	if (trail->depth > COPY_DEPTH_MAX || used + 1 + len >= sizeof(trail->path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	if (trail->depth++) {
		trail->path[used] = '/';
		memcpy(trail->path + used + 1, name, len + 1);
	}
	return 0;
}

void trail_leave(struct trail *trail)
{
	char *slash = strrchr(trail->path, '/');

	if (slash)
		*slash = '\0';
	trail->depth--;
}
