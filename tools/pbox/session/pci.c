// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <regex.h>
#include <string.h>
#include <sys/sysmacros.h>

#include "meter/meter.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/pci.h"

#define HEX		"[0-9a-f]"
#define ADDRESS		"^(" HEX "{4,8}:)?(" HEX "{2}):([01]" HEX ")\\.([0-7])$"
#define DEPTH_MAX	32
#define ATTRIBUTE_MAX	4096
#define NVIDIA_GPUS	"/proc/driver/nvidia/gpus"
#define NVIDIA_MAJOR	195

char *pci_address(const char *text)
{
	regmatch_t parts[5];
	regex_t pattern;
	int failed;

	if (regcomp(&pattern, ADDRESS, REG_EXTENDED | REG_ICASE))
		return NULL;
	failed = regexec(&pattern, text, ARRAY_SIZE(parts), parts, 0);
	regfree(&pattern);
	if (failed)
		return NULL;
	return xasprintf("%04lx:%02lx:%02lx.%c", parts[1].rm_so < 0 ? 0 : strtoul(text, NULL, 16),
			 strtoul(text + parts[2].rm_so, NULL, 16),
			 strtoul(text + parts[3].rm_so, NULL, 16), text[parts[4].rm_so]);
}

static char *link_name(const char *folder, const char *name)
{
	__autofree char *path = path_join(folder, name);
	char target[PATH_MAX] = "";

	return readlink(path, target, sizeof(target) - 1) < 0 ? NULL : xstrdup(basename(target));
}

char *pci_text(const char *address, const char *name)
{
	__autofree char *folder = path_join(PCI_DEVICES_FOLDER, address);

	return sysfs_text(folder, name);
}

char *pci_link(const char *address, const char *name)
{
	__autofree char *folder = path_join(PCI_DEVICES_FOLDER, address);

	return link_name(folder, name);
}

unsigned long pci_number(const char *address, const char *name)
{
	__autofree char *text = pci_text(address, name);

	return strtoul(text ?: "", NULL, 0);
}

bool pci_has_driver(const char *address, const char *driver)
{
	__autofree char *bound = pci_link(address, "driver");

	return bound && !strcmp(bound, driver);
}

/* What follows @key on its line of a file.  Free it. */
static char *field(const char *folder, const char *name, const char *key)
{
	__autofree char *path = path_join(folder, name);
	__autofree char *text = read_file(AT_FDCWD, path, ATTRIBUTE_MAX);
	const char *value = text ? strstr(text, key) : NULL;

	if (!value)
		return NULL;
	value += strlen(key);
	return must(strndup(value, strcspn(value, "\n")));
}

static void add_node(json_t *nodes, const char *name, unsigned long major, unsigned long minor)
{
	__autofree char *path = path_join("/dev", name);

	json_object_set_new_nocheck(nodes, path, json_integer((json_int_t)makedev(major, minor)));
}

static void add_part(struct pci_parts *parts, const char *folder)
{
	__autofree char *subsystem = link_name(folder, "subsystem");
	__autofree char *number = NULL, *name = NULL;
	char *colon;
	unsigned long major;

	if (!subsystem)
		return;
	if (!strcmp(subsystem, "net")) {
		number = sysfs_text(folder, "flags");
		json_object_set_new_nocheck(parts->links, basename(folder),
					    json_integer(strtol(number ?: "", NULL, 0)));
		return;
	}
	number = sysfs_text(folder, "dev");
	name = number ? field(folder, "uevent", "DEVNAME=") : NULL;
	if (!name)
		return;
	major = strtoul(number, &colon, 10);
	add_node(strcmp(subsystem, "block") ? parts->chars : parts->blocks, name, major,
		 strtoul(colon + !!*colon, NULL, 10));
}

/* nvme0c1n2 is one path to the disk nvme0n2, which lies elsewhere. */
static char *multipath_disk(const char *name)
{
	const char *path = strchr(name, 'c'), *space = path ? strchr(path, 'n') : NULL;

	if (strncmp(name, "nvme", 4) != 0 || !space)
		return NULL;
	return xasprintf("/sys/block/%.*s%s", (int)(path - name), name, space);
}

static int walk(struct pci_parts *parts, const char *folder, unsigned int depth,
		struct pb_error *err)
{
	__autoclosedir DIR *listing = opendir(folder);
	bool empty = true;

	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", folder);
	if (depth == DEPTH_MAX)
		return pb_fail(err, ELOOP, "%s lies more than %d folders deep", folder, DEPTH_MAX);
	add_part(parts, folder);
	for (struct dirent *entry; (entry = next_entry(listing)); empty = false) {
		__autofree char *below = NULL;

		if (entry->d_type != DT_DIR)
			continue;
		below = multipath_disk(entry->d_name) ?: path_join(folder, entry->d_name);
		if (walk(parts, below, depth + 1, err))
			return -err->code;
	}
	/* sysfs hides the interfaces of other namespaces, but not their folder. */
	parts->has_far_link |= empty && !strcmp(basename(folder), "net");
	return 0;
}

int pci_find_parts(const char *address, struct pci_parts *parts, struct pb_error *err)
{
	__autofree char *folder = path_join(PCI_DEVICES_FOLDER, address);
	__autofree char *nvidia = path_join(NVIDIA_GPUS, address);
	__autofree char *text = field(nvidia, "information", "Device Minor:");

	*parts = (struct pci_parts) {
		.chars = must(json_object()),
		.blocks = must(json_object()),
		.links = must(json_object()),
	};
	/* That driver keeps its nodes out of sysfs. */
	if (text) {
		unsigned long minor = strtoul(text, NULL, 10);
		__autofree char *name = xasprintf("nvidia%lu", minor);

		add_node(parts->chars, name, NVIDIA_MAJOR, minor);
	}
	return walk(parts, folder, 0, err);
}

void pci_parts_free(struct pci_parts *parts)
{
	json_decref(parts->chars);
	json_decref(parts->blocks);
	json_decref(parts->links);
}
