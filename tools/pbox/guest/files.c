// SPDX-License-Identifier: GPL-2.0
/* The guest's disks, and the layout that the host has planned on them. */
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "guest/guest.h"
#include "session/alloc.h"
#include "session/container.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/harness.h"
#include "session/stored.h"
#include "tool/wasi_kit.h"
#include "vm/files.h"

/* In an ext4 file system. */
#define LABEL_OFFSET	(1024 + 0x78)
#define LABEL_SIZE	16
#define FIND_LIMIT	(30 * NSEC_PER_SEC)
#define FIND_STEP_US	2000

static bool has_label(const char *device, const char *label)
{
	__autoclose int fd = open(device, O_RDONLY | O_CLOEXEC);
	char found[LABEL_SIZE];

	return fd >= 0 && pread(fd, found, sizeof(found), LABEL_OFFSET) == sizeof(found) &&
	       !strncmp(found, label, sizeof(found));
}

/* Each VMM has its own order, and the kernel may still be probing.  Free the result. */
static char *find_disk(const char *label, struct pb_error *err)
{
	uint64_t deadline = now_monotonic() + FIND_LIMIT;

	do {
		for (int i = 0; i < VM_DISKS_MAX; i++) {
			char *device = xasprintf("/dev/vd%c", 'a' + i);

			if (has_label(device, label))
				return device;
			free(device);
		}
		usleep(FIND_STEP_US);
	} while (time_left(deadline));
	pb_fail(err, ENODEV, "the guest has no disk with the label '%s'", label);
	return NULL;
}

static int make_folders(const char *path)
{
	__autofree char *copy = xstrdup(path);

	for (char *slash = copy; slash;) {
		slash = strchr(slash + 1, '/');
		if (slash)
			*slash = '\0';
		if (mkdir(copy, 0700) && errno != EEXIST)
			return -1;
		if (slash)
			*slash = '/';
	}
	return 0;
}

static int mount_disk(const char *label, struct pb_error *err)
{
	__autofree char *device = find_disk(label, err), *point = path_join(DISKS_INSIDE, label);

	if (!device)
		return -err->code;
	if (make_folders(point) || mount(device, point, "ext4", MS_RDONLY | MS_NODEV, NULL))
		return pb_fail_errno(err, "the guest cannot mount its disk '%s'", label);
	return 0;
}

static const json_t *setup_of(const struct guest *guest, const char *name)
{
	return json_object_get(json_object_get(guest->setup, "files"), name);
}

/* The state folder is in memory, so that commands can still be started when the disk is full. */
int guest_files_mount(struct guest *guest, struct pb_error *err)
{
	if (make_folders(GUEST_STATE) || mount("tmpfs", GUEST_STATE, "tmpfs", MS_NODEV, "mode=700"))
		return pb_fail_errno(err, "the guest cannot mount %s", GUEST_STATE);
	if (mount_disk(DISK_IMAGE, err))
		return -err->code;
	if (json_is_true(setup_of(guest, "wasi")) && mount_disk(DISK_WASI, err))
		return -err->code;
	if (json_array_size(setup_of(guest, "shares")) || json_is_true(setup_of(guest, "harness")))
		return mount_disk(DISK_DATA, err);
	return 0;
}

static int take_layout(const struct guest *guest, struct layout *layout, struct pb_error *err)
{
	if (!layout_from_json(layout, setup_of(guest, "layers")))
		return pb_fail(err, EPROTO, "the guest was given no layout");
	layout->layers->lowers = xnew(char *);
	layout->layers->lowers[0] = xstrdup(DISKS_INSIDE "/" DISK_IMAGE "/" DISK_TREE);
	layout->layers->nr_lowers = 1;
	return 0;
}

/* By these, the other roles know their workspace. */
static void take_shares(const json_t *paths, struct config *config)
{
	for (size_t i = 0; i < json_array_size(paths); i++) {
		char *path = must(stored_text(json_array_get(paths, i)));

		config->shares = xgrow(config->shares, config->nr_shares, sizeof(*config->shares));
		config->shares[config->nr_shares++] = (struct share) {
			.host = xasprintf(DISKS_INSIDE "/" DISK_DATA "/" DISK_TREE "%s", path),
			.path = path,
		};
	}
}

/* The upper layers then go there as they do with --disk. */
static int name_disk(const struct session *session, struct pb_error *err)
{
	__autofree char *path = path_join(session->record.path, DISK_FILE);
	__autofree char *device = find_disk(DISK_CHANGES, err);

	if (!device)
		return -err->code;
	return symlink(device, path) ? pb_fail_errno(err, "the guest cannot make %s", path) : 0;
}

int guest_files_plan(struct container *box, struct pb_error *err)
{
	struct session *session = box->session;
	const struct guest *guest = guest_of(session);

	take_shares(setup_of(guest, "shares"), session->config);
	if (take_layout(guest, &box->layout, err) || name_disk(session, err))
		return -err->code;
	if (json_is_true(setup_of(guest, "wasi")) &&
	    wasi_kit_read(DISKS_INSIDE "/" DISK_WASI "/" DISK_TREE, &session->wasi, err))
		return -err->code;
	if (!json_is_true(setup_of(guest, "harness")))
		return 0;
	return harness_adopt(session, DISKS_INSIDE "/" DISK_DATA "/" DISK_HARNESS, err);
}
