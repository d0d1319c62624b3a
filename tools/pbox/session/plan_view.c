// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/plan_view.h"

#define LINKS_MAX	40
#define PLACE_PATH_MAX	1024

/* The runtime mounts its own over these. */
static const char *const covered[] = { "/dev", "/proc", "/sys" };

static bool take_step(struct view *view)
{
	if (view->steps == VIEW_STEPS_MAX)
		return false;
	view->steps++;
	return true;
}

/* Opens what lies below the masks at @path, following no symlink. */
static int open_source(const struct plan *plan, const char *path, int flags)
{
	const struct layer *owner = layout_owner(plan->layout, path);
	const char *rest = path_below(path, owner->path);
	__autofree char *source = owner->source ? path_join(owner->source, rest) : NULL;

	if (source)
		return open_resolved(source, flags);
	errno = ENOENT;
	return plan->image < 0 ? -1 : open_beneath(plan->image, rest, flags);
}

static enum place_kind look_at_source(const struct plan *plan, const char *path, char **target)
{
	__autoclose int fd = open_source(plan, path, O_PATH | O_NOFOLLOW);
	char text[PATH_MAX];
	struct stat st;
	ssize_t len;

	if (fd < 0 || fstat(fd, &st))
		return errno == ENOENT ? PLACE_FREE : PLACE_BARRED;
	if (S_ISDIR(st.st_mode))
		return PLACE_FOLDER;
	if (S_ISREG(st.st_mode))
		return st.st_size > MASK_BASE_MAX ? PLACE_BARRED : PLACE_FILE;
	len = S_ISLNK(st.st_mode) ? readlinkat(fd, "", text, sizeof(text)) : -1;
	if (len <= 0)
		return PLACE_BARRED;
	*target = must(strndup(text, len));
	return PLACE_LINK;
}

/* The folder that @path lies in is a PLACE_FOLDER.  A link's @target is to be freed. */
static enum place_kind look(struct view *view, const char *path, char **target)
{
	const struct layer *owner = layout_owner(view->plan->layout, path);
	const char *rest = path_below(path, owner->path);
	bool above_mask = false;

	if (!take_step(view) || owner->kind == LAYER_WRITABLE)
		return PLACE_BARRED;
	for (size_t i = 0; i < ARRAY_SIZE(covered); i++) {
		if (!strcmp(path, covered[i]))
			return PLACE_BARRED;
	}
	for (size_t i = 0; i < owner->nr_masks; i++) {
		const struct mask *mask = &owner->masks[i];
		const char *below = path_below(mask->path, rest);

		if (!below)
			continue;
		if (*below || mask->kind == MASK_FOLDER) {
			above_mask = true;
		} else if (mask->kind == MASK_LINK) {
			*target = xstrdup(mask->text);
			return PLACE_LINK;
		} else {
			return mask->kind == MASK_HIDDEN ? PLACE_BARRED : PLACE_MASK;
		}
	}
	return above_mask ? PLACE_FOLDER : look_at_source(view->plan, path, target);
}

static void go_up(char *path)
{
	char *slash = strrchr(path, '/');

	slash[slash == path] = '\0';
}

/* Moves @place to @name in it.  If that is a symlink it stays, and the target is returned. */
static char *go_to(struct view *view, struct place *place, const char *name)
{
	bool is_free = place->kind == PLACE_FREE;
	__autofree char *next = path_join(place->path, name);
	char *target = NULL;

	if ((!is_free && place->kind != PLACE_FOLDER) || (is_free && !strcmp(name, "..")) ||
	    strlen(name) > NAME_MAX || strlen(next) > PLACE_PATH_MAX) {
		place->kind = PLACE_BARRED;
	} else if (!strcmp(name, "..")) {
		go_up(place->path);
	} else if (*name && strcmp(name, ".") != 0) {
		enum place_kind kind = is_free ? PLACE_FREE : look(view, next, &target);

		if (kind == PLACE_LINK)
			return target;
		free(place->path);
		*place = (struct place){ kind, xstrdup(next) };
	}
	return NULL;
}

struct place view_find(struct view *view, const char *folder, const char *path)
{
	struct place place = { PLACE_FOLDER, xstrdup(*path == '/' ? "/" : folder) };
	__autofree char *todo = xstrdup(path);
	unsigned int links = 0;

	for (char *rest = todo; rest && place.kind != PLACE_BARRED;) {
		__autofree char *target = go_to(view, &place, strsep(&rest, "/"));

		if (!target)
			continue;
		if (++links > LINKS_MAX)
			place.kind = PLACE_BARRED;
		if (*target == '/')
			place.path[1] = '\0';
		rest = path_join(target, rest ?: "");
		free(todo);
		todo = rest;
	}
	return place;
}

static void match_name(struct view *view, const char *folder, const char *name, const char *rest,
		       enum place_kind kind, void (*found)(struct view *view, const char *path))
{
	__autoplace struct place place = view_find(view, folder, name);

	if (rest && place.kind == PLACE_FOLDER)
		view_match(view, place.path, rest, kind, found);
	else if (!rest && place.kind == kind)
		found(view, place.path);
}

void view_match(struct view *view, const char *folder, const char *pattern, enum place_kind kind,
		void (*found)(struct view *view, const char *path))
{
	__autofree char *copy = xstrdup(pattern);
	__autoclosedir DIR *listing = NULL;
	__autoclose int dir = -1;
	char *rest = copy;
	const char *name = strsep(&rest, "/");
	struct dirent *entry;

	if (!strchr(name, '*')) {
		match_name(view, folder, name, rest, kind, found);
		return;
	}
	dir = open_source(view->plan, folder, O_PATH | O_DIRECTORY);
	listing = dir < 0 ? NULL : open_listing(dir, ".");
	while (listing && take_step(view) && (entry = next_entry(listing))) {
		if (!fnmatch(name, entry->d_name, 0))
			match_name(view, folder, entry->d_name, rest, kind, found);
	}
}
