// SPDX-License-Identifier: GPL-2.0
/* Whether the host is using a device.  The kernel would take it from its driver even so. */
#include <net/if.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "meter/meter.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/vfio.h"

#define for_each_member(at, object) \
	for (void *(at) = json_object_iter(object); at; (at) = json_object_iter_next(object, at))

static json_int_t number_at(void *at)
{
	return json_integer_value(json_object_iter_value(at));
}

static int check_links(const struct pci_parts *parts, struct pb_error *err)
{
	if (parts->has_far_link)
		return pb_fail(err, EBUSY, "its interface is in another network namespace");
	for_each_member(at, parts->links) {
		const char *name = json_object_iter_key(at);

		if (number_at(at) & IFF_UP)
			return pb_fail(err, EBUSY,
				       "its interface %s is up; run 'ip link set %s down'", name,
				       name);
	}
	return 0;
}

/* The kernel refuses O_EXCL for a mount in any namespace, for swap, and for RAID or LVM. */
static int check_disks(const struct pci_parts *parts, struct pb_error *err)
{
	for_each_member(at, parts->blocks) {
		const char *path = json_object_iter_key(at);
		__autoclose int fd = open(path, O_RDONLY | O_EXCL | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0 && errno == EBUSY)
			return pb_fail(err, EBUSY, "its disk %s is mounted, or is part of %s", path,
				       "swap or a volume");
		if (fd < 0 && errno != ENOMEDIUM)
			return pb_fail_errno(err, "its disk %s cannot be checked", path);
	}
	return 0;
}

/* The part that a link in /proc/PID/fd leads to, or NULL.  No file server is waited for. */
static const char *part_at(const struct pci_parts *parts, int dir, const char *name)
{
	struct statx st;
	json_t *nodes;

	if (statx(dir, name, AT_STATX_DONT_SYNC, STATX_TYPE, &st) ||
	    !(S_ISCHR(st.stx_mode) || S_ISBLK(st.stx_mode)))
		return NULL;
	nodes = S_ISCHR(st.stx_mode) ? parts->chars : parts->blocks;
	for_each_member(at, nodes) {
		if ((dev_t)number_at(at) == makedev(st.stx_rdev_major, st.stx_rdev_minor))
			return json_object_iter_key(at);
	}
	return NULL;
}

static int check_process(const struct pci_parts *parts, const char *pid, struct pb_error *err)
{
	__autofree char *folder = path_join("/proc", pid), *path = path_join(folder, "fd");
	__autoclosedir DIR *fds = opendir(path);
	struct dirent *entry;

	while (fds && (entry = next_entry(fds))) {
		const char *node = part_at(parts, dirfd(fds), entry->d_name);
		__autofree char *name = node ? sysfs_text(folder, "comm") : NULL;

		if (name)
			return pb_fail(err, EBUSY, "process %s (%s) has %s open", pid, name, node);
	}
	return 0;
}

static int check_processes(const struct pci_parts *parts, struct pb_error *err)
{
	__autoclosedir DIR *proc = NULL;

	if (!json_object_size(parts->chars) && !json_object_size(parts->blocks))
		return 0;
	proc = opendir("/proc");
	if (!proc)
		return pb_fail_errno(err, "cannot list /proc");
	for (struct dirent *entry; (entry = next_entry(proc));) {
		if (strtol(entry->d_name, NULL, 10) && check_process(parts, entry->d_name, err))
			return -err->code;
	}
	return 0;
}

bool vfio_group_is_open(const char *group)
{
	__autofree char *path = path_join(VFIO_NODES, group);
	__autoclose int fd = open(path, O_RDWR | O_CLOEXEC);

	return fd < 0 && errno == EBUSY;
}

static int check_duties(const char *address, struct pb_error *err)
{
	__autofree char *group = pci_link(address, "iommu_group");

	if (group && vfio_group_is_open(group))
		return pb_fail(err, EBUSY, "another program has " VFIO_NODES "/%s open", group);
	if (pci_number(address, "boot_vga") && !pci_has_driver(address, VFIO_DRIVER))
		return pb_fail(err, EBUSY, "it is the boot display; to do without that, %s",
			       "bind it to " VFIO_DRIVER " yourself");
	if (pci_number(address, "sriov_numvfs"))
		return pb_fail(err, EBUSY, "it has virtual functions; give one of those");
	return 0;
}

int vfio_check_idle(const char *address, struct pb_error *err)
{
	__cleanup(pci_parts_free) struct pci_parts parts = {};

	if (pci_find_parts(address, &parts, err))
		return -err->code;
	if (check_duties(address, err) || check_links(&parts, err) || check_disks(&parts, err) ||
	    check_processes(&parts, err))
		return pb_context(err, "device %s %s in use", address,
				  err->code == EBUSY ? "is" : "may be");
	return 0;
}
