// SPDX-License-Identifier: GPL-2.0
/* The guest's end.  The sandbox may be running, so a name may be gone by the time it is opened. */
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

/**
 * struct sender - one stream
 * @out: where it goes
 * @numbers: of the files with several names, by node_identity()
 * @diff: the current layer
 * @extras: The index goes by file handles, which mean nothing on the host.  So the names that it
 *	changes are sent as if they were in the upper layer, with the folders above them.  This
 *	has each folder's path, to each such name in it, to that name's path in the base.
 * @type: of the node whose attributes are being sent
 * @buffer: for a payload
 */
struct sender {
	FILE *out;
	json_t *numbers;
	struct diff diff;
	json_t *extras;
	mode_t type;
	char buffer[UPPER_PAYLOAD_MAX];
};

static int send_entry(struct sender *sender, const struct node *node, bool in_upper,
		      const char *folder, const char *name, unsigned int depth);

static int put(FILE *out, struct upper_record record, const void *payload, size_t len)
{
	record.len = len;
	fwrite(&record, sizeof(record), 1, out);
	fwrite(payload, 1, len, out);
	return ferror(out) ? -1 : 0;
}

static int put_text(FILE *out, enum upper_type type, uint64_t number, const char *text)
{
	const struct upper_record record = { .type = type, .number = number };

	return put(out, record, text, strlen(text));
}

static int put_node(struct sender *sender, enum upper_type type, uint64_t number,
		    const struct stat *st, size_t len)
{
	const struct upper_record record = {
		.type = type,
		.number = number,
		.size = st->st_size,
		.mtime = st->st_mtim.tv_sec,
		.mtime_nsec = st->st_mtim.tv_nsec,
		.mode = st->st_mode,
		.uid = st->st_uid,
		.gid = st->st_gid,
	};

	return put(sender->out, record, sender->buffer, len);
}

static int put_xattr(const char *name, const void *value, size_t size, void *arg)
{
	struct sender *sender = arg;
	size_t len = strlen(name) + 1;

	if (!layer_keeps_xattr(name, sender->type))
		return 0;
	memcpy(mempcpy(sender->buffer, name, len), value, size);
	return put(sender->out, (struct upper_record){ .type = UPPER_XATTR }, sender->buffer,
		   len + size);
}

static int close_node(struct sender *sender, const struct node *node)
{
	sender->type = node->st.st_mode & S_IFMT;
	return node_xattrs(node, put_xattr, sender) ?: put_text(sender->out, UPPER_CLOSE, 0, "");
}

static int send_data(struct sender *sender, const struct node *file)
{
	__autoclose int fd = node_reopen(file);
	const off_t size = file->st.st_size;

	if (fd < 0)
		return -1;
	for (off_t at = next_data(fd, 0, size); at < size; at = next_data(fd, at, size)) {
		for (off_t end = next_hole(fd, at, size), got; at < end; at += got) {
			const struct upper_record record = { .type = UPPER_DATA, .number = at };

			got = pread(fd, sender->buffer, MIN(end - at, UPPER_PAYLOAD_MAX), at);
			if (got <= 0)
				return (int)got;
			if (put(sender->out, record, sender->buffer, got))
				return -1;
		}
	}
	return 0;
}

static int send_steering(struct sender *sender, const struct node *folder)
{
	char path[FD_PATH_SIZE], *value = sender->buffer;
	ssize_t len;

	if (getxattr(fd_path(folder->fd, path), OPAQUE_XATTR, value, 1) == 1 && *value == 'y')
		return put_text(sender->out, UPPER_OPAQUE, 0, "");
	len = getxattr(path, OVERLAY_XATTR "redirect", value, PATH_MAX);
	if (len <= 0)
		return !len || errno == ENODATA ? 0 : -1;
	return put(sender->out, (struct upper_record){ .type = UPPER_REDIRECT }, value, len);
}

static int send_extras(struct sender *sender, json_t *extras, const char *path, unsigned int depth)
{
	const char *name;
	json_t *origin;

	json_object_foreach(extras, name, origin) {
		__autonode struct node lower = NODE_INIT, copy = NODE_INIT;

		if (node_open(&lower, sender->diff.base, json_string_value(origin) + 1) ||
		    links_find(&sender->diff.links, &lower, &copy) ||
		    send_entry(sender, node_is_folder(&lower) ? &lower : &copy, false, path, name,
			       depth + 1))
			return -1;
	}
	return 0;
}

/* A comparison enters no folder at the last level, and counts it as a change. */
static int send_entries(struct sender *sender, int upper, const char *path, unsigned int depth)
{
	json_t *extras = path ? json_object_get(sender->extras, path) : NULL;
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;

	if (depth == DIFF_DEPTH_MAX)
		return 0;
	errno = 0;
	if (upper >= 0)
		listing = open_listing(upper, ".");
	while (listing && (entry = next_entry(listing))) {
		__autonode struct node node = NODE_INIT;

		json_object_del(extras, entry->d_name);
		if (node_open(&node, upper, entry->d_name) ||
		    send_entry(sender, &node, true, path, entry->d_name, depth + 1))
			return -1;
	}
	return errno && errno != ENOENT ? -1 : send_extras(sender, extras, path, depth);
}

/* Sets @number, and says whether the file has been sent under another name. */
static bool was_sent(struct sender *sender, const struct node *node, uint64_t *number)
{
	__autofree char *identity = node_identity(node);

	*number = json_integer_value(json_object_get(sender->numbers, identity));
	if (*number)
		return true;
	*number = json_object_size(sender->numbers) + 1;
	xjson_set(sender->numbers, identity, json_integer((json_int_t)*number));
	return false;
}

/* @folder is the path of the one that holds it, or NULL if there are no extras. */
static int send_entry(struct sender *sender, const struct node *node, bool in_upper,
		      const char *folder, const char *name, unsigned int depth)
{
	__autofree char *path = NULL, *target = NULL;
	mode_t mode = node->st.st_mode;
	uint64_t number = 0;
	int len;

	if (!node_exists(node))
		return 0;
	if (S_ISCHR(mode) && !node->st.st_rdev)
		return put_text(sender->out, UPPER_WHITEOUT, 0, name);
	if (S_ISCHR(mode) || S_ISBLK(mode))
		return 0;
	if (!S_ISDIR(mode) && (!in_upper || node_is_linked(node)) &&
	    was_sent(sender, node, &number))
		return put_text(sender->out, UPPER_LINK, number, name);
	target = S_ISLNK(mode) ? node_target(node) : xstrdup("");
	if (!target)
		return -1;
	len = snprintf(sender->buffer, sizeof(sender->buffer), "%s%c%s", name, '\0', target);
	if (put_node(sender, UPPER_NODE, number, &node->st, len - !S_ISLNK(mode)) ||
	    (S_ISREG(mode) && send_data(sender, node)))
		return -1;
	if (S_ISDIR(mode)) {
		path = folder ? path_join(folder, name) : NULL;
		if ((in_upper && send_steering(sender, node)) ||
		    send_entries(sender, in_upper ? node->fd : -1, path, depth))
			return -1;
	}
	return close_node(sender, node);
}

static int note_extra(const struct change *change, void *arg, struct pb_error *err)
{
	json_t *extras = arg;

	if (change->place != IN_INDEX)
		return 0;
	for (; change->place != IN_UPPER; change = change->parent) {
		const char *name = strrchr(change->path, '/') + 1;
		__autofree char *origin = path_join(change->parent->origin, name);

		if (!json_object_get(extras, change->parent->path))
			table_put(extras, change->parent->path, json_object());
		table_put(json_object_get(extras, change->parent->path), name,
			  json_string_nocheck(origin));
	}
	return 0;
}

static int find_extras(struct sender *sender, const struct layout *layout, int stage,
		       struct pb_error *err)
{
	struct diff *diff = &sender->diff;
	const struct layer *layer = &layout->layers[diff->layer];
	const char *below = layer->nr_lowers ? layer->lowers[0] : layer->source;
	__autofree char *name = xasprintf("../work-%zu", diff->layer);
	__autoclose int work = openat(diff->upper, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	__autoclose int lower = work < 0 || !below ? -1 : open_resolved(below, FOLDER_FLAGS);

	if (!below)
		return 0;
	if (lower < 0 || links_open(&diff->links, work, lower))
		return pb_fail_errno(err, "cannot read the hard links of %s", layer->path);
	if (!json_object_size(diff->links.entries))
		return 0;
	diff->base = layer_open_base(layout, diff->layer, stage, err);
	return diff->base < 0 ? diff->base : diff_walk(diff, note_extra, sender->extras, err);
}

static int send_layer(struct sender *sender, const struct layout *layout, size_t index,
		      const char *session_folder, int stage, struct pb_error *err)
{
	struct node top = { .fd = layer_open_upper(index, session_folder, err) };
	const char *path;
	int ret;

	if (top.fd < 0)
		return top.fd;
	sender->extras = must(json_object());
	sender->diff = (struct diff) {
		.layer = index,
		.upper = top.fd,
		.base = -1,
		.links = LINKS_INIT,
		.path = "/",
		.room = DIFF_MEMORY_MAX,
	};
	ret = find_extras(sender, layout, stage, err);
	path = json_object_size(sender->extras) ? "/" : NULL;
	if (!ret && (fstat(top.fd, &top.st) || put_node(sender, UPPER_LAYER, index, &top.st, 0) ||
		     send_entries(sender, top.fd, path, 0) ||
		     close_node(sender, &top)))
		ret = pb_fail_errno(err, "cannot read the changes of %s",
				    layout->layers[index].path);
	json_decref(sender->extras);
	links_close(&sender->diff.links);
	close_fd(&sender->diff.base);
	node_close(&top);
	return ret;
}

void upper_send_failure(FILE *out, const struct pb_error *why)
{
	put_text(out, UPPER_FAILED, 0, why->text);
	fflush(out);
}

int upper_send(const struct layout *layout, const char *session_folder, int stage, FILE *out,
	       struct pb_error *err)
{
	__autofree struct sender *sender = xnew(struct sender);
	__autojson json_t *numbers = must(json_object());

	sender->out = out;
	sender->numbers = numbers;
	for (size_t i = 0; i < layout->count; i++) {
		if (layout->layers[i].kind == LAYER_OVERLAY &&
		    send_layer(sender, layout, i, session_folder, stage, err)) {
			upper_send_failure(out, err);
			return -err->code;
		}
	}
	if (put_text(out, UPPER_END, 0, "") || fflush(out))
		return pb_fail_errno(err, "cannot send the changes");
	return 0;
}
