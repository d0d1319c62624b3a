// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "changes/flatten.h"
#include "session/alloc.h"
#include "session/fs.h"

/* In the overlay's work folder.  It keeps each copy of a hard link for the link's other names. */
#define SCRATCH_FOLDER	"flatten"
#define DRAFT		"draft"

/**
 * struct flatten - one layer's
 * @view: the layer
 * @scratch: SCRATCH_FOLDER, or -1 until it is needed
 * @renamed: the paths of its renamed folders
 * @linked: @scratch may have the copy of a hard link
 */
struct flatten {
	const struct view *view;
	int scratch;
	json_t *renamed;
	bool linked;
};

static int open_scratch(struct flatten *flatten)
{
	int work = flatten->view->work;

	if (flatten->scratch >= 0)
		return 0;
	if (mkdirat(work, SCRATCH_FOLDER, 0700) && errno != EEXIST)
		return -1;
	flatten->scratch = open_beneath(work, SCRATCH_FOLDER, O_PATH | O_DIRECTORY);
	return flatten->scratch < 0 ? -1 : remove_tree(flatten->scratch, DRAFT);
}

/* It is whole before it gets its name. */
static int copy_to(const struct flatten *flatten, const struct node *node, int dir,
		   const char *name)
{
	__autonode struct node copy = NODE_INIT;

	return node_copy(node, flatten->scratch, DRAFT, &copy) ?:
	       node_copy_attributes(node, &node->st, &copy) ?:
	       renameat(flatten->scratch, DRAFT, dir, name);
}

static int lift(struct flatten *flatten, const struct change *change);

static int open_upper_folder(struct flatten *flatten, const struct change *folder)
{
	int upper = flatten->view->diff.upper;
	int dir = open_beneath(upper, folder->rest, O_PATH | O_DIRECTORY);

	if (dir >= 0 || errno != ENOENT)
		return dir;
	return lift(flatten, folder) ?: open_beneath(upper, folder->rest, O_PATH | O_DIRECTORY);
}

static int lift(struct flatten *flatten, const struct change *change)
{
	__autoclose int dir = open_upper_folder(flatten, change->parent);
	const char *name = strrchr(change->path, '/') + 1;
	__autofree char *key = NULL;

	if (dir < 0 || open_scratch(flatten))
		return -1;
	if (change->place == IN_INDEX)
		return linkat(change->now.fd, "", dir, name, AT_EMPTY_PATH);
	if (!node_is_linked(&change->now))
		return copy_to(flatten, &change->now, dir, name);
	key = links_key(&change->now);
	flatten->linked = true;
	if (faccessat(flatten->scratch, key, F_OK, AT_SYMLINK_NOFOLLOW) &&
	    copy_to(flatten, &change->now, flatten->scratch, key))
		return -1;
	return linkat(flatten->scratch, key, dir, name, 0);
}

static int lift_failed(const struct change *change, struct pb_error *err)
{
	return pb_fail(err, errno, "%m: cannot copy %s into the session's changes", change->path);
}

static int visit(const struct change *change, void *arg, struct pb_error *err)
{
	struct flatten *flatten = arg;

	if (change->renamed)
		xjson_append(flatten->renamed, json_string_nocheck(change->rest));
	if (!node_exists(&change->now) || change->place == IN_UPPER ||
	    (change->place == IN_LOWER && !change->moved) || !lift(flatten, change))
		return 0;
	return lift_failed(change, err);
}

/* Otherwise a later commit could not tell that the copy is another name of this file. */
static int visit_other_name(const struct change *change, void *arg, struct pb_error *err)
{
	struct flatten *flatten = arg;
	__autofree char *key = NULL;

	if (change->place != IN_LOWER || !node_is_linked(&change->now))
		return 0;
	key = links_key(&change->now);
	if (!open_scratch(flatten) &&
	    (faccessat(flatten->scratch, key, F_OK, AT_SYMLINK_NOFOLLOW) || !lift(flatten, change)))
		return 0;
	return lift_failed(change, err);
}

static int detach(int upper, const char *path)
{
	__autoclose int dir = open_beneath(upper, path, O_RDONLY | O_DIRECTORY);

	if (dir < 0)
		return -1;
	return fsetxattr(dir, OVERLAY_XATTR "opaque", "y", 1, 0) ?:
	       fremovexattr(dir, OVERLAY_XATTR "redirect");
}

/* The copies reach the disk before anything relies on them. */
static int detach_all(const struct flatten *flatten)
{
	int upper = flatten->view->diff.upper;
	size_t count = json_array_size(flatten->renamed);

	if (count && syncfs(upper))
		return -1;
	while (count--) {
		if (detach(upper, json_string_value(json_array_get(flatten->renamed, count))))
			return -1;
	}
	return remove_tree(flatten->view->work, SCRATCH_FOLDER) ?: syncfs(upper);
}

int flatten_layer(struct changes *changes, size_t layer, struct pb_error *err)
{
	__autojson json_t *renamed = must(json_array());
	struct flatten flatten = {
		.view = &changes->views[layer], .scratch = -1, .renamed = renamed,
	};
	int ret = changes_open_layer(changes, layer, err);
	bool interrupted = !ret && !faccessat(flatten.view->work, SCRATCH_FOLDER, F_OK, 0);

	ret = ret ?: changes_walk(changes, layer, 0, visit, &flatten, err);
	if (!ret && (flatten.linked || interrupted))
		ret = changes_walk(changes, layer, WALK_WHOLE, visit_other_name, &flatten, err);
	close_fd(&flatten.scratch);
	if (!ret && detach_all(&flatten))
		return pb_fail_errno(err, "cannot store the renamed folders of %s",
				     flatten.view->path);
	return ret;
}
