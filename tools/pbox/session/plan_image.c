// SPDX-License-Identifier: GPL-2.0
/* What pbox adds to an image.  The image's symlinks are followed only within the image. */
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/plan.h"

static char *name_of(int fd)
{
	char link[FD_PATH_SIZE], name[PATH_MAX];
	ssize_t len = readlink(fd_path(fd, link), name, sizeof(name));

	return len < 0 || len == sizeof(name) ? NULL : must(strndup(name, len));
}

/* The path, with no symlink, of the folder @path in @image; or NULL. */
static char *find_folder(int image, const char *path)
{
	__autoclose int folder = open_in_root(image, path, O_PATH | O_DIRECTORY);
	__autofree char *top = folder < 0 ? NULL : name_of(image);
	__autofree char *name = top ? name_of(folder) : NULL;
	const char *rest = name ? path_below(name, top) : NULL;

	return rest ? path_join("/", rest) : NULL;
}

/* The same for the clean @path of a folder that may be missing, as may those above it. */
static char *place_folder(int image, const char *path)
{
	__autofree char *start = xstrdup(path), *found = NULL;
	size_t len = strlen(path);

	while (len && !(found = find_folder(image, start))) {
		len = strrchr(start, '/') - start;
		start[len] = '\0';
	}
	return path_join(found ?: "/", path + len + !!path[len]);
}

static void add_workdir(struct plan *plan, const char *workdir)
{
	__autoclose int found = open_in_root(plan->image, workdir, O_PATH);
	__autofree char *clean = found < 0 && errno == ENOENT ? path_clean(workdir) : NULL;
	__autofree char *place = clean ? place_folder(plan->image, clean) : NULL;

	if (place && strcmp(place, "/") != 0)
		layout_mask(plan->layout, MASK_FOLDER, place, 0755, NULL);
}

char *plan_hosts_path(const struct plan *plan)
{
	__autofree char *etc = plan->image < 0 ? NULL : place_folder(plan->image, "/etc");

	return path_join(etc ?: "/etc", "hosts");
}

void plan_image(struct plan *plan, const char *workdir, const char *resolv_conf)
{
	const char *const files[][2] = {
		{ "hostname", SANDBOX_HOSTNAME "\n" },
		{ "hosts", SANDBOX_HOSTS },
		{ "resolv.conf", resolv_conf },
	};
	__autofree char *etc = place_folder(plan->image, "/etc");

	if (workdir)
		add_workdir(plan, workdir);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		__autofree char *path = path_join(etc, files[i][0]);

		layout_mask(plan->layout, MASK_FILE, path, 0644, files[i][1]);
	}
	/* Last, so that the runtime finds plain folders, whatever the image has by these names. */
	layout_mask(plan->layout, MASK_FOLDER, "/dev", 0755, NULL);
	layout_mask(plan->layout, MASK_FOLDER, "/proc", 0555, NULL);
	layout_mask(plan->layout, MASK_FOLDER, "/sys", 0555, NULL);
}
