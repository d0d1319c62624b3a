// SPDX-License-Identifier: GPL-2.0
/*
 * The host's end.  It makes each name once, in the working folder, and enters only folders that
 * it has just made, so nothing that a stream has made can redirect it.
 */
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>

#include "changes/diff.h"
#include "changes/set.h"
#include "changes/upper.h"
#include "image/layer.h"
#include "session/fs.h"
#include "session/layers.h"
#include "units.h"

/* One more name of each file that has several, by its number. */
#define LINKS_FOLDER	"links"
#define NUMBER_SIZE	24

/* What the host's file system is taken to spend: on a name with its inode, and on the rest. */
#define ENTRY_COST	512
#define BLOCK		4096ULL

/**
 * struct receiver - one stream
 * @layout: the host's
 * @layer: the current one
 * @in: the stream
 * @limit: its room
 * @used: and how much of that is taken
 * @links: LINKS_FOLDER
 * @origins: the folders of the layer's base that have been renamed
 * @record: the latest, which is yet to be acted on
 * @payload: its own, and a NUL
 * @err: for a failure
 */
struct receiver {
	const struct layout *layout;
	const struct layer *layer;
	FILE *in;
	struct upper_room limit, used;
	int links;
	json_t *origins;
	struct upper_record record;
	char payload[UPPER_PAYLOAD_MAX + 1];
	struct pb_error *err;
};

static int receive_entry(struct receiver *receiver, const char *origin, unsigned int depth);

static int refuse(const struct receiver *receiver, const char *what)
{
	return pb_fail(receiver->err, EPROTO, "the guest sent %s", what);
}

static int fail_on(const struct receiver *receiver, const char *name)
{
	return pb_fail_errno(receiver->err, "cannot keep %s", name);
}

static int spend(struct receiver *receiver, uint64_t bytes, uint64_t entries)
{
	receiver->used.bytes += bytes;
	receiver->used.entries += entries;
	if (receiver->used.bytes <= receiver->limit.bytes &&
	    receiver->used.entries <= receiver->limit.entries)
		return 0;
	return pb_fail(receiver->err, EFBIG, "the host has room for %" PRIu64 "M in %" PRIu64 " %s",
		       receiver->limit.bytes >> 20, receiver->limit.entries,
		       "entries, and they take more");
}

static int take(struct receiver *receiver, void *data, size_t len)
{
	if (fread(data, 1, len, receiver->in) == len)
		return 0;
	if (ferror(receiver->in) && errno == EAGAIN)
		return pb_fail(receiver->err, ETIMEDOUT, "the guest sent nothing for %d seconds",
			       UPPER_STALL_LIMIT);
	return pb_fail(receiver->err, EPIPE, "the guest broke off before their end");
}

static int next(struct receiver *receiver)
{
	struct upper_record *record = &receiver->record;

	if (take(receiver, record, sizeof(*record)))
		return -1;
	if (record->len > UPPER_PAYLOAD_MAX)
		return refuse(receiver, "a record that is too long");
	if (take(receiver, receiver->payload, record->len))
		return -1;
	receiver->payload[record->len] = '\0';
	if (record->type == UPPER_FAILED)
		return pb_fail(receiver->err, EIO, "in the guest: %.200s", receiver->payload);
	return 0;
}

static bool is_name(const char *name)
{
	return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

/* What follows the first NUL of the payload, if it has one. */
static const char *detail_of(const struct receiver *receiver, size_t *len)
{
	size_t skip = MIN(strlen(receiver->payload) + 1, receiver->record.len);

	*len = receiver->record.len - skip;
	return receiver->payload + skip;
}

static int enter(const struct receiver *receiver, const char *name)
{
	__autoclose int dir = openat(AT_FDCWD, name, FOLDER_FLAGS | O_NOFOLLOW);

	return dir < 0 || fchdir(dir) ? fail_on(receiver, name) : 0;
}

/* In this order, since a change of owner clears setuid bits and capabilities. */
static int close_node(struct receiver *receiver, const char *name, const struct upper_record *node)
{
	const struct timespec time = { node->mtime, node->mtime_nsec };

	if (node->uid == UINT32_MAX || node->gid == UINT32_MAX || node->mtime_nsec >= NSEC_PER_SEC)
		return refuse(receiver, "an owner or a time that is out of range");
	if (fchownat(AT_FDCWD, name, node->uid, node->gid, AT_SYMLINK_NOFOLLOW))
		return fail_on(receiver, name);
	for (uint64_t block = BLOCK; receiver->record.type == UPPER_XATTR; block = ENTRY_COST) {
		size_t len;
		const char *value = detail_of(receiver, &len);

		if (!layer_keeps_xattr(receiver->payload, node->mode & S_IFMT))
			return refuse(receiver, "an attribute that only the host may set");
		if (spend(receiver, block + receiver->record.len, 0))
			return -1;
		if (lsetxattr(name, receiver->payload, value, len, 0))
			return fail_on(receiver, name);
		if (next(receiver))
			return -1;
	}
	if (receiver->record.type != UPPER_CLOSE)
		return refuse(receiver, "a record out of its place");
	if ((!S_ISLNK(node->mode) && fchmodat(AT_FDCWD, name, node->mode & ALLPERMS, 0)) ||
	    utimensat(AT_FDCWD, name, (struct timespec[]){ time, time }, AT_SYMLINK_NOFOLLOW))
		return fail_on(receiver, name);
	return next(receiver);
}

static int receive_file(struct receiver *receiver, const char *name, uint64_t size)
{
	__autoclose int fd = openat(AT_FDCWD, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	const struct upper_record *record = &receiver->record;

	if (fd < 0 || ftruncate(fd, (off_t)size))
		return fail_on(receiver, name);
	for (uint64_t end = 0; record->type == UPPER_DATA;) {
		uint64_t at = record->number;

		if (!record->len || at < end || at > size || record->len > size - at)
			return refuse(receiver, "data that is out of order, or beyond its file");
		end = at + record->len;
		if (spend(receiver, roundup(end, BLOCK) - at / BLOCK * BLOCK, 0))
			return -1;
		for (ssize_t put; at < end; at += put) {
			put = pwrite(fd, receiver->payload + (at - record->number), end - at,
				     (off_t)at);
			if (put < 0)
				return fail_on(receiver, name);
		}
		if (next(receiver))
			return -1;
	}
	return 0;
}

/* A folder of the base that is too deep for a path is taken for none. */
static char *origin_below(const char *above, const char *name)
{
	return above && strlen(above) + strlen(name) < PATH_MAX ? path_join(above, name) : NULL;
}

/*
 * No rename leads to a layer's root, to what a mount covers, or twice to one folder.  A comparison
 * would then show files that the sandbox never saw, or the same ones without end.
 */
static int redirect(struct receiver *receiver, const char *above, char **origin)
{
	const char *text = receiver->payload;
	__autofree char *inside = NULL;

	if (*text == '/')
		*origin = strlen(text) < PATH_MAX ? path_clean(text) : NULL;
	else if (is_name(text))
		*origin = origin_below(above, text);
	if (*origin && (*origin)[1] && (*text != '/' || !strcmp(text, *origin)))
		inside = path_join(receiver->layer->path, *origin + 1);
	if (!inside || layout_owner(receiver->layout, inside) != receiver->layer ||
	    set_has(receiver->origins, *origin))
		return refuse(receiver, "a folder that no rename could have made");
	set_add(receiver->origins, *origin);
	if (lsetxattr(".", OVERLAY_XATTR "redirect", text, strlen(text), 0))
		return fail_on(receiver, text);
	return spend(receiver, BLOCK, 0) ?: next(receiver);
}

static int receive_entries(struct receiver *receiver, const char *origin, unsigned int depth)
{
	while (receiver->record.type != UPPER_XATTR && receiver->record.type != UPPER_CLOSE) {
		if (receive_entry(receiver, origin, depth + 1))
			return -1;
	}
	return enter(receiver, "..");
}

static int make_folder(struct receiver *receiver, const char *name)
{
	if (mkdirat(AT_FDCWD, name, 0700))
		return fail_on(receiver, name);
	return spend(receiver, BLOCK, 0) ?: enter(receiver, name);
}

/* @above is the folder of the base that its parent shows, or NULL. */
static int receive_folder(struct receiver *receiver, const char *name, const char *above,
			  unsigned int depth)
{
	__autofree char *origin = NULL;
	int ret = make_folder(receiver, name);

	if (ret)
		return ret;
	if (receiver->record.type == UPPER_REDIRECT)
		ret = redirect(receiver, above, &origin);
	else if (receiver->record.type != UPPER_OPAQUE)
		origin = origin_below(above, name);
	else
		ret = lsetxattr(".", OPAQUE_XATTR, "y", 1, 0) ? fail_on(receiver, name) :
								 next(receiver);
	return ret ?: receive_entries(receiver, origin, depth);
}

static int receive_node(struct receiver *receiver, const char *name, const char *origin,
			unsigned int depth)
{
	const struct upper_record node = receiver->record;
	size_t len;

	if (S_ISLNK(node.mode) && symlinkat(detail_of(receiver, &len), AT_FDCWD, name))
		return fail_on(receiver, name);
	if (next(receiver))
		return -1;
	switch (node.mode & S_IFMT) {
	case S_IFDIR:
		return receive_folder(receiver, name, origin, depth) ?:
		       close_node(receiver, name, &node);
	case S_IFREG:
		return receive_file(receiver, name, node.size) ?: close_node(receiver, name, &node);
	case S_IFLNK:
		return spend(receiver, BLOCK, 0) ?: close_node(receiver, name, &node);
	case S_IFIFO:
	case S_IFSOCK:
		if (mknodat(AT_FDCWD, name, (node.mode & S_IFMT) | 0600, 0))
			return fail_on(receiver, name);
		return close_node(receiver, name, &node);
	default:
		return refuse(receiver, "a device, or a file of no known type");
	}
}

static int receive_entry(struct receiver *receiver, const char *origin, unsigned int depth)
{
	const uint32_t type = receiver->record.type;
	const bool linked = receiver->record.number;
	__autofree char *name = NULL;
	char number[NUMBER_SIZE];

	if (type != UPPER_NODE && type != UPPER_WHITEOUT && type != UPPER_LINK)
		return refuse(receiver, "a record out of its place");
	if (!is_name(receiver->payload))
		return refuse(receiver, "a name that could lead out of its folder");
	if (depth > DIFF_DEPTH_MAX)
		return refuse(receiver, "a tree that is too deep");
	if (spend(receiver, ENTRY_COST + receiver->record.len, 1))
		return -1;
	name = xstrdup(receiver->payload);
	snprintf(number, sizeof(number), "%" PRIu64, receiver->record.number);
	if (type == UPPER_NODE) {
		if (receive_node(receiver, name, origin, depth))
			return -1;
		return linked && linkat(AT_FDCWD, name, receiver->links, number, 0) ?
		       fail_on(receiver, name) : 0;
	}
	if (type == UPPER_LINK ? linkat(receiver->links, number, AT_FDCWD, name, 0) :
				 mknodat(AT_FDCWD, name, S_IFCHR, 0))
		return fail_on(receiver, name);
	return next(receiver);
}

static int receive_layer(struct receiver *receiver, size_t index)
{
	__autofree char *upper = xasprintf("upper-%zu", index);
	__autofree char *work = xasprintf("work-%zu", index);
	const struct upper_record top = receiver->record;

	if (top.type != UPPER_LAYER || top.number != index || !S_ISDIR(top.mode))
		return refuse(receiver, "other layers than the session has");
	receiver->layer = &receiver->layout->layers[index];
	json_object_clear(receiver->origins);
	if (mkdirat(AT_FDCWD, work, 0700))
		return fail_on(receiver, work);
	return make_folder(receiver, upper) ?: next(receiver) ?:
	       receive_entries(receiver, "/", 0) ?: close_node(receiver, upper, &top);
}

static int receive_all(struct receiver *receiver)
{
	if (make_folder(receiver, LAYERS_FOLDER) || next(receiver))
		return -1;
	for (size_t i = 0; i < receiver->layout->count; i++) {
		if (receiver->layout->layers[i].kind == LAYER_OVERLAY && receive_layer(receiver, i))
			return -1;
	}
	if (receiver->record.type != UPPER_END)
		return refuse(receiver, "other layers than the session has");
	if (enter(receiver, ".."))
		return -1;
	return remove_tree(AT_FDCWD, LINKS_FOLDER) ? fail_on(receiver, "hard links") : 0;
}

int upper_receive(const struct layout *layout, FILE *in, struct upper_room room,
		  struct pb_error *err)
{
	__autofree struct receiver *receiver = xnew(struct receiver);
	__autojson json_t *origins = must(json_object());
	__autoclose int links = mkdirat(AT_FDCWD, LINKS_FOLDER, 0700) ?:
				openat(AT_FDCWD, LINKS_FOLDER, FOLDER_FLAGS);

	receiver->layout = layout;
	receiver->in = in;
	receiver->limit = room;
	receiver->links = links;
	receiver->origins = origins;
	receiver->err = err;
	if (links < 0)
		return fail_on(receiver, "hard links");
	/* Every new file would inherit one from the state folder. */
	lremovexattr(".", "system.posix_acl_default");
	return receive_all(receiver) ? -err->code : 0;
}
