// SPDX-License-Identifier: GPL-2.0
/*
 * Disks, and what is built on them.  Devices go by the kernel's names: those that people give
 * to volumes, and the sources of mounts, often hold a host's name.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/evidence.h"
#include "mountinfo.h"
#include "session/alloc.h"
#include "telemetry/hardware_parts.h"

#define SECTOR_SIZE	512	/* the unit of a block device's "size", whatever the disk's own */

/* The one in force is in brackets. */
static json_t *scheduler(const struct place *disk)
{
	json_t *choices __autojson = place_text(disk, "queue/scheduler");
	const char *chosen = strchr(json_string_value(choices) ?: "", '[');

	return chosen ? evidence_text(chosen + 1, strcspn(chosen + 1, "]")) : json_incref(choices);
}

static json_t *rotational(const struct place *disk)
{
	json_t *flag __autojson = place_number(place_text(disk, "queue/rotational"), 1);

	return json_is_integer(flag) ? json_boolean(json_integer_value(flag)) : json_incref(flag);
}

static json_t *describe_disk(const struct place *disk)
{
	bool nvme = place_exists(disk, "device/firmware_rev");

	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}",
			 "model", place_text(disk, "device/model"),
			 "firmware", place_text(disk, nvme ? "device/firmware_rev" : "device/rev"),
			 "bytes", place_number(place_text(disk, "size"), SECTOR_SIZE),
			 "block_bytes",
			 place_number(place_text(disk, "queue/logical_block_size"), 1),
			 "scheduler", scheduler(disk),
			 "rotational", rotational(disk));
}

json_t *hardware_disks(const struct place *root)
{
	return place_list(root, "sys/block", hardware_is_physical, describe_disk);
}

/* The owner of a mapped device puts its own name before the UUID. */
static json_t *volume_kind(const struct place *volume)
{
	static const char *const owners[][2] = {
		{ "LVM-", "lvm" }, { "CRYPT-", "crypt" }, { "mpath-", "multipath" },
	};
	json_t *uuid __autojson = NULL;

	if (place_exists(volume, "md"))
		return place_text(volume, "md/level");
	uuid = place_text(volume, "dm/uuid");
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
		if (!strncmp(json_string_value(uuid) ?: "", owners[i][0], strlen(owners[i][0])))
			return json_string(owners[i][1]);
	}
	return json_string("device-mapper");
}

static bool is_member(const struct place *entry)
{
	return true;
}

static json_t *describe_member(const struct place *member)
{
	return json_pack("{s:o}", "bytes", place_number(place_text(member, "size"), SECTOR_SIZE));
}

static bool is_volume(const struct place *entry)
{
	return place_exists(entry, "md") || place_exists(entry, "dm");
}

static json_t *describe_volume(const struct place *volume)
{
	return json_pack("{s:o, s:o, s:o}",
			 "kind", volume_kind(volume),
			 "bytes", place_number(place_text(volume, "size"), SECTOR_SIZE),
			 "members", place_list(volume, "slaves", is_member, describe_member));
}

json_t *hardware_volumes(const struct place *root)
{
	return place_list(root, "sys/block", is_volume, describe_volume);
}

static json_t *describe_mount(const struct mount_entry *mount)
{
	int fd __autoclose = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct place devices = place_below(&(struct place){ .root = fd }, "sys/dev/block");

	return json_pack("{s:o, s:o}", "type", evidence_text(mount->type, strlen(mount->type)),
			 "device", place_exists(&devices, mount->super) ?
				   place_link(&devices, mount->super) :
				   evidence_unavailable("it names no single block device"));
}

json_t *hardware_file_system(const char *path)
{
	struct mount_table table __cleanup(pb_mounts_free) = {};
	struct pb_error err;
	struct statx file;

	if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &file) || !(file.stx_mask & STATX_MNT_ID))
		return evidence_unavailable("the kernel does not say which mount it is");
	if (pb_mounts_read(&table, "/proc/self", &err))
		return evidence_unavailable("%s", err.text);
	for_each_mount(mount, &table) {
		if (mount->id == file.stx_mnt_id)
			return describe_mount(mount);
	}
	return evidence_unavailable("/proc/self/mountinfo does not list it");
}
