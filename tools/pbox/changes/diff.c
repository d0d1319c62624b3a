// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "changes/diff.h"
#include "changes/set.h"
#include "session/fs.h"

/* Its pointer, in a list that doubles, and what malloc() adds. */
#define NAME_OVERHEAD	40

struct walk {
	const struct diff *diff;
	bool whole;
	change_fn fn;
	void *arg;
	struct pb_error *err;
	size_t room;
	/* Kept out of the frames, which are many. */
	char redirect[PATH_MAX + 1];
};

/**
 * struct folder - one path, as three folders; each is -1 if there is none
 * @change: the path
 * @upper: its changes
 * @lower: what shows through them, which after a rename is from another path
 * @before: what was at this path
 * @in_place: @lower is @before, so only names in @upper can differ
 * @depth: below the layer's root
 */
struct folder {
	const struct change *change;
	int upper, lower, before;
	bool in_place;
	unsigned int depth;
};

struct names {
	char **list;
	size_t count;
};

static void names_free(struct names *names)
{
	while (names->count)
		free(names->list[--names->count]);
	free(names->list);
}

int diff_spend(size_t *room, size_t bytes, struct pb_error *err)
{
	if (bytes > *room)
		return pb_fail(err, E2BIG, "the names of the changes take more than %d MiB",
			       DIFF_MEMORY_MAX >> 20);
	*room -= bytes;
	return 0;
}

static void names_add(struct names *names, const char *name, size_t len)
{
	names->list = xgrow(names->list, names->count, sizeof(*names->list));
	names->list[names->count++] = must(strndup(name, len));
}

static int names_add_all(struct walk *walk, const struct folder *folder, int dir,
			 struct names *names)
{
	__autoclosedir DIR *listing = dir < 0 ? NULL : open_listing(dir, ".");
	const char *path = folder->change->path;
	struct dirent *entry;

	if (dir < 0 || (!listing && errno == ENOENT))
		return 0;
	while (listing && (entry = next_entry(listing))) {
		size_t len = strlen(entry->d_name);

		if (diff_spend(&walk->room, len + NAME_OVERHEAD, walk->err))
			return pb_context(walk->err, "cannot list %.200s", path);
		names_add(names, entry->d_name, len);
	}
	return errno ? pb_fail_errno(walk->err, "cannot list %s", path) : 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void change_free(struct change *change)
{
	node_close(&change->now);
	node_close(&change->before);
	free(change->origin);
}

static bool is_mount_point(const struct diff *diff, const char *origin)
{
	for (char **point = diff->mount_points; origin && point && *point; point++) {
		if (!strcmp(*point, origin))
			return true;
	}
	return false;
}

/* A folder's removals are committed before it is, so what it has gained since is the host's. */
static void settle(const struct diff *diff, struct change *change)
{
	__autofree char *key = path_key(diff->layer, change->rest);
	bool own = set_has(diff->committed, key);

	change->settled |= own;
	if (change->kind == CHANGE_DELETED ? change->settled : own && is_change(change))
		change->kind = CHANGE_COMMITTED;
}

static int report(struct walk *walk, struct change *change)
{
	const struct diff *diff = walk->diff;
	bool now = node_exists(&change->now), before = node_exists(&change->before);
	int differ = 1;

	if (!now && !before)
		return 0;
	if (now && before && !change->cut)
		differ = nodes_differ(&change->now, &change->before);
	if (differ < 0)
		return pb_fail_errno(walk->err, "cannot compare %s", change->path);
	change->layer = diff->layer;
	change->rest = path_below(change->path, diff->path);
	change->kind = !differ ? CHANGE_NONE : !now ? CHANGE_DELETED :
		       !before ? CHANGE_ADDED : CHANGE_MODIFIED;
	if (json_object_size(diff->committed))
		settle(diff, change);
	return walk->fn(change, walk->arg, walk->err);
}

/* @name is from the layer's root if it starts with a slash. */
static int open_lower(struct walk *walk, const struct folder *parent, const char *name,
		      struct change *change, struct node *lower)
{
	bool absolute = *name == '/';

	if (node_open(lower, absolute ? walk->diff->base : parent->lower, name + absolute))
		return -1;
	if (node_is_folder(lower))
		change->origin = absolute ? xstrdup(name) : path_join(parent->change->origin, name);
	return 0;
}

/* Finds what shows through a folder of the upper layer. */
static int open_below(struct walk *walk, const struct folder *parent, const char *name,
		      struct change *change, struct node *lower, bool *in_place)
{
	char path[FD_PATH_SIZE], opaque;
	ssize_t len;

	fd_path(change->now.fd, path);
	if (getxattr(path, OVERLAY_XATTR "opaque", &opaque, 1) == 1 && opaque == 'y')
		return 0;
	len = getxattr(path, OVERLAY_XATTR "redirect", walk->redirect, PATH_MAX);
	if (len <= 0) {
		*in_place = parent->in_place;
		return open_lower(walk, parent, name, change, lower);
	}
	walk->redirect[len] = '\0';
	if (open_lower(walk, parent, walk->redirect, change, lower))
		return -1;
	change->renamed = true;
	change->moved = true;
	change->lost = !node_is_folder(lower);
	return 0;
}

/* Fills @change->now as overlayfs would look @name up.  @lower is left for an upper folder. */
static int look_up(struct walk *walk, const struct folder *parent, const char *name,
		   struct change *change, struct node *lower, bool *in_place)
{
	struct node *now = &change->now;

	if (node_open(now, parent->upper, name))
		return -1;
	if (node_is_folder(now))
		return open_below(walk, parent, name, change, lower, in_place);
	if (node_exists(now)) {
		/* A whiteout. */
		if (S_ISCHR(now->st.st_mode) && !now->st.st_rdev)
			node_close(now);
		return 0;
	}

	*in_place = parent->in_place;
	if (open_lower(walk, parent, name, change, lower) ||
	    links_find(&walk->diff->links, lower, now))
		return -1;
	change->place = node_exists(now) ? IN_INDEX : IN_LOWER;
	if (change->place == IN_LOWER) {
		*now = *lower;
		lower->fd = -1;
	}
	return 0;
}

static int folder_fd(const struct node *node)
{
	return node_is_folder(node) ? node->fd : -1;
}

static int walk_folder(struct walk *walk, const struct folder *folder);

static int walk_name(struct walk *walk, const struct folder *parent, const char *name)
{
	__cleanup(change_free) struct change change = {
		.now = NODE_INIT,
		.before = NODE_INIT,
		.parent = parent->change,
		.moved = parent->change->moved,
		.settled = parent->change->settled,
	};
	struct folder folder = { .change = &change, .depth = parent->depth + 1 };
	__autofree char *path = path_join(parent->change->path, name);
	__autonode struct node lower = NODE_INIT;

	change.path = path;
	if (look_up(walk, parent, name, &change, &lower, &folder.in_place) ||
	    node_open(&change.before, parent->before, name))
		return pb_fail_errno(walk->err, "cannot read %s", path);
	change.covered = parent->change->covered || is_mount_point(walk->diff, change.origin);
	if (!node_is_folder(&change.now) && !node_is_folder(&change.before))
		return report(walk, &change);
	folder.upper = change.place == IN_UPPER ? folder_fd(&change.now) : -1;
	folder.lower = folder_fd(change.place == IN_UPPER ? &lower : &change.now);
	folder.before = folder_fd(&change.before);
	if (folder.depth < DIFF_DEPTH_MAX)
		return report(walk, &change) ?: walk_folder(walk, &folder);
	change.cut = folder.upper >= 0 || !folder.in_place;
	return report(walk, &change);
}

static int list_folder(struct walk *walk, const struct folder *folder, struct names *names)
{
	const char *origin = folder->change->origin;

	for (char **point = walk->diff->mount_points; origin && point && *point; point++) {
		const char *rest = path_below(*point, origin);

		if (rest && *rest)
			names_add(names, rest, strcspn(rest, "/"));
	}
	if (names_add_all(walk, folder, folder->upper, names))
		return -walk->err->code;
	if (folder->in_place)
		return walk->whole ? names_add_all(walk, folder, folder->lower, names) : 0;
	return names_add_all(walk, folder, folder->lower, names) ?:
	       names_add_all(walk, folder, folder->before, names);
}

static int walk_folder(struct walk *walk, const struct folder *folder)
{
	__cleanup(names_free) struct names names = {};
	size_t room = walk->room;
	int ret = list_folder(walk, folder, &names);

	if (ret || !names.count)
		return ret;
	qsort(names.list, names.count, sizeof(*names.list), by_name);
	for (size_t i = 0; !ret && i < names.count; i++) {
		if (!i || strcmp(names.list[i], names.list[i - 1]) != 0)
			ret = walk_name(walk, folder, names.list[i]);
	}
	walk->room = room;
	return ret;
}

int diff_walk(const struct diff *diff, change_fn fn, void *arg, struct pb_error *err)
{
	__cleanup(change_free) struct change change = {
		.path = diff->path,
		.now = NODE_INIT,
		.before = NODE_INIT,
		.parent = diff->parent,
		.origin = xstrdup("/"),
	};
	const struct folder root = {
		.change = &change,
		.upper = diff->upper,
		.lower = diff->base,
		.before = diff->all_new ? -1 : diff->base,
		.in_place = !diff->all_new,
	};
	__autofree struct walk *walk = xnew(struct walk);

	walk->diff = diff;
	/* Nothing but a search finds the other names of a file. */
	walk->whole = diff->whole || json_object_size(diff->links.entries);
	walk->fn = fn;
	walk->arg = arg;
	walk->err = err;
	walk->room = diff->room;
	if (node_open(&change.now, root.upper, "") || node_open(&change.before, root.before, ""))
		return pb_fail_errno(err, "cannot read %s", diff->path);
	return report(walk, &change) ?: walk_folder(walk, &root);
}
