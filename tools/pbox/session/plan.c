// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/plan.h"

/*
 * Where @secret shows within @source: by its path, or by its place in the file
 * system when one of the two is reached through a bind mount.  NULL if nowhere.
 */
static char *find_within(const struct plan *plan, const char *secret, const char *source)
{
	__autofree char *secret_place = NULL, *source_place = NULL;
	const char *rest = path_below(secret, source);

	if (rest)
		return xstrdup(rest);
	secret_place = mounts_locate(&plan->mounts, secret);
	source_place = mounts_locate(&plan->mounts, source);
	rest = secret_place && source_place ? path_below(secret_place, source_place) : NULL;
	return rest ? xstrdup(rest) : NULL;
}

static const char *secret_around(const struct plan *plan, const char *source)
{
	for (char *const *secret = plan->secrets; *secret; secret++) {
		__autofree char *rest = find_within(plan, source, *secret);

		if (rest)
			return *secret;
	}
	return NULL;
}

static void add_mount(struct plan *plan, enum layer_kind kind, const char *source, const char *path)
{
	layout_add(plan->layout, kind, path, source);
	for (char *const *secret = plan->secrets; *secret; secret++) {
		__autofree char *rest = find_within(plan, *secret, source), *inside = NULL;

		if (!rest)
			continue;
		inside = path_join(path, rest);
		layout_mask(plan->layout, MASK_HIDDEN, inside, 0, NULL);
	}
}

/* Whatever cannot be shown is hidden, or what the mount covers on the host would show. */
static void add_submount(struct plan *plan, enum layer_kind kind, const struct mount_entry *mount,
			 const char *path)
{
	const struct mount_entry *visible = mounts_find(&plan->mounts, mount->point);
	struct stat st;

	if (layout_hides(plan->layout, path) || (visible ? visible != mount : errno == ENOENT))
		return;
	if (!visible || mount_is_virtual(mount) || secret_around(plan, mount->point) ||
	    stat(mount->point, &st) || !(S_ISDIR(st.st_mode) || S_ISREG(st.st_mode)))
		layout_mask(plan->layout, MASK_HIDDEN, path, 0, NULL);
	else
		add_mount(plan, S_ISDIR(st.st_mode) ? kind : LAYER_FILE, mount->point, path);
}

/* A mount point that the host lacks goes into the mask, where it is no change. */
static int make_room(struct plan *plan, const char *path, struct pb_error *err)
{
	const struct layer *owner = layout_owner(plan->layout, path);
	const char *rest = path_below(path, owner->path);
	__autoclose int source = -1, found = -1;

	if (layout_hides(plan->layout, path))
		return pb_fail(err, EACCES, "%s is hidden from sandboxes; choose another", path);
	for (size_t i = 0; i < owner->nr_masks; i++) {
		const struct mask *mask = &owner->masks[i];

		if (mask->kind != MASK_FOLDER && path_below(rest, mask->path))
			goto not_folder;
	}
	errno = ENOENT;
	if (owner->source)
		source = open(owner->source, O_PATH | O_CLOEXEC);
	else if (owner->nr_lowers)
		source = open_beneath(plan->image, "", O_PATH);
	if (source >= 0)
		found = open_beneath(source, rest, O_PATH | O_DIRECTORY);
	if (found >= 0)
		return 0;
	if (errno != ENOENT)
		goto not_folder;
	if (owner->kind == LAYER_WRITABLE)
		return pb_fail(err, ENOENT, "%s lies in a writable share; make %s/%s first", path,
			       owner->source, rest);
	layout_mask(plan->layout, MASK_FOLDER, path, 0755, NULL);
	return 0;

not_folder:
	return pb_fail(err, ENOTDIR, "%s meets a symlink or a file; give the folder's real path",
		       path);
}

int plan_tree(struct plan *plan, enum layer_kind kind, const char *source, const char *path,
	      struct pb_error *err)
{
	const struct mount_entry *top = mounts_find(&plan->mounts, source);
	const char *secret = secret_around(plan, source);
	int ret;

	if (secret)
		return pb_fail(err, EACCES, "no sandbox may see %s: it holds pbox's %s", secret,
			       "state, keys or evidence");
	if (top && mount_is_virtual(top))
		return pb_fail(err, EINVAL, "it is on %s, which has no ordinary files", top->type);
	ret = make_room(plan, path, err);
	if (ret)
		return ret;

	add_mount(plan, kind, source, path);
	for (size_t i = 0; i < plan->mounts.count; i++) {
		const struct mount_entry *mount = &plan->mounts.entries[i];
		const char *rest = path_below(mount->point, source);
		__autofree char *inside = rest ? path_join(path, rest) : NULL;

		if (rest && *rest)
			add_submount(plan, kind, mount, inside);
	}
	if (plan->layout->count > LAYOUT_LAYERS_MAX)
		return pb_fail(err, E2BIG, "that makes more than %d mounts; share less",
			       LAYOUT_LAYERS_MAX);
	return 0;
}

int plan_shares(struct plan *plan, const struct config *config, struct pb_error *err)
{
	for (unsigned int i = 0; i < config->nr_shares; i++) {
		const struct share *share = &config->shares[i];

		if (plan_tree(plan, share->writable ? LAYER_WRITABLE : LAYER_OVERLAY, share->host,
			      share->path, err))
			return pb_context(err, "cannot share %s", share->host);
	}
	return 0;
}
