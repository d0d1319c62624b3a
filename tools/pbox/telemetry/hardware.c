// SPDX-License-Identifier: GPL-2.0
/*
 * Evidence is handed to strangers, so nothing here identifies one machine: no
 * host name, serial number or hardware address.
 */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "evidence/evidence.h"
#include "evidence/io.h"
#include "evidence/jcs.h"
#include "telemetry/hardware.h"

#define MAX_DEVICES	1024	/* of one kind */
#define SECTOR_SIZE	512	/* the unit of a block device's "size", whatever the disk's own */

#define PCI_CLASS_DISPLAY	0x03
#define PCI_CLASS_COPROCESSOR	0x0b40
#define PCI_CLASS_ACCELERATOR	0x12

/* A folder of proc/ or sys/, named as the host names it. */
struct place {
	int root;
	char path[PATH_MAX];
};

static __printf(2, 3) struct place below(const struct place *parent, const char *fmt, ...)
{
	struct place place = *parent;
	size_t len = strlen(place.path);
	va_list args;

	if (len + 1 < sizeof(place.path))
		place.path[len++] = '/';
	va_start(args, fmt);
	vsnprintf(place.path + len, sizeof(place.path) - len, fmt, args);
	va_end(args);
	return place;
}

static const char *relative(const struct place *place)
{
	return place->path + 1;
}

static bool exists(const struct place *parent, const char *name)
{
	struct place file = below(parent, "%s", name);

	return !faccessat(file.root, relative(&file), F_OK, 0);
}

static json_t *unreadable(const struct place *place)
{
	return evidence_unavailable("cannot read %s: %s", place->path, strerror(errno));
}

static json_t *trimmed(const char *text)
{
	size_t len;

	text += strspn(text, " \t");
	len = strcspn(text, "\n");
	while (len && (text[len - 1] == ' ' || text[len - 1] == '\t'))
		len--;
	return len ? evidence_text(text, len) : NULL;
}

/* The value of the first "KEY: VALUE" line, or with no @key the first line. */
static json_t *read_field(const struct place *parent, const char *name, const char *key)
{
	struct place place = below(parent, "%s", name);
	int fd __autoclose = openat(place.root, relative(&place), O_RDONLY | O_CLOEXEC);
	/* The first processor's part of cpuinfo fits, and reading on wakes the others. */
	char text[4096], *rest = text;
	ssize_t len = fd < 0 ? -1 : io_read(fd, text, sizeof(text) - 1);

	if (len < 0)
		return unreadable(&place);
	text[len] = '\0';
	if (!key)
		return trimmed(text) ?: evidence_unavailable("%s is empty", place.path);
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		line += strlen(key);
		line += strspn(line, " \t");
		if (*line == ':')
			return trimmed(line + 1) ?: evidence_unavailable("\"%s\" is empty", key);
	}
	return evidence_unavailable("%s has no \"%s\"", place.path, key);
}

static json_t *read_text(const struct place *parent, const char *name)
{
	return read_field(parent, name, NULL);
}

/* Consumes @text.  Drivers write -1 for "unknown". */
static json_t *to_number(json_t *text, long long unit)
{
	const char *digits = json_string_value(text);
	long long number;
	json_t *value;
	char *end;

	if (!digits)
		return text;
	number = strtoll(digits, &end, 10);
	if (end == digits || number < 0 || number > JCS_MAX_INTEGER / unit)
		value = evidence_unavailable("the kernel reports \"%s\"", digits);
	else
		value = json_integer(number * unit);
	json_decref(text);
	return value;
}

/* The last part of a link's target. */
static json_t *read_link(const struct place *parent, const char *name)
{
	struct place place = below(parent, "%s", name);
	char target[PATH_MAX];
	ssize_t len = readlinkat(place.root, relative(&place), target, sizeof(target) - 1);

	if (len < 0)
		return unreadable(&place);
	target[len] = '\0';
	return trimmed(basename(target)) ?: evidence_unavailable("%s is empty", place.path);
}

static void free_entries(struct dirent **entries, int count)
{
	while (count)
		free(entries[--count]);
	free(entries);
}

/* An array, in name order, of what @describe says of each entry that is @wanted. */
static json_t *list(const struct place *parent, const char *name,
		    bool (*wanted)(const struct place *entry),
		    json_t *(*describe)(const struct place *entry))
{
	struct place folder = below(parent, "%s", name);
	struct dirent **entries;
	json_t *array;
	int count;

	count = scandirat(folder.root, relative(&folder), &entries, NULL, versionsort);
	if (count < 0)
		return unreadable(&folder);
	array = json_array();
	for (int i = 0; i < count && json_is_array(array); i++) {
		struct place entry = below(&folder, "%s", entries[i]->d_name);
		json_t *item;

		if (entries[i]->d_name[0] == '.' || !wanted(&entry))
			continue;
		item = evidence_with_string(describe(&entry), "name", entries[i]->d_name);
		if (json_array_append_new(array, item)) {
			json_decref(array);
			array = NULL;
		} else if (json_array_size(array) > MAX_DEVICES) {
			json_decref(array);
			array = evidence_unavailable("%s lists more than %d devices", folder.path,
						     MAX_DEVICES);
		}
	}
	free_entries(entries, count);
	return array;
}

static json_t *describe_cpu(const struct place *root)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "vendor", read_field(root, "proc/cpuinfo", "vendor_id"),
			 "model", read_field(root, "proc/cpuinfo", "model name"),
			 "family_id", read_field(root, "proc/cpuinfo", "cpu family"),
			 "model_id", read_field(root, "proc/cpuinfo", "model"),
			 "stepping", read_field(root, "proc/cpuinfo", "stepping"),
			 "microcode", read_field(root, "proc/cpuinfo", "microcode"),
			 "online", read_text(root, "sys/devices/system/cpu/online"));
}

static bool is_module(const struct place *entry)
{
	return exists(entry, "dimm_mem_type");
}

static json_t *describe_module(const struct place *module)
{
	return json_pack("{s:o, s:o, s:o}",
			 "label", read_text(module, "dimm_label"),
			 "type", read_text(module, "dimm_mem_type"),
			 "bytes", to_number(read_text(module, "size"), 1 << 20));
}

static bool is_controller(const struct place *entry)
{
	return exists(entry, "mc_name");
}

static json_t *describe_controller(const struct place *controller)
{
	return json_pack("{s:o, s:o}", "model", read_text(controller, "mc_name"),
			 "modules", list(controller, ".", is_module, describe_module));
}

static json_t *describe_memory(const struct place *root)
{
	json_t *controllers = list(root, "sys/devices/system/edac/mc", is_controller,
				   describe_controller);

	if (json_is_array(controllers) && !json_array_size(controllers)) {
		json_decref(controllers);
		controllers = evidence_unavailable("no EDAC driver describes the memory");
	}
	return json_pack("{s:o, s:o, s:o, s:o}",
			 "bytes", to_number(read_field(root, "proc/meminfo", "MemTotal"), 1024),
			 "swap_bytes",
			 to_number(read_field(root, "proc/meminfo", "SwapTotal"), 1024),
			 "nodes", read_text(root, "sys/devices/system/node/online"),
			 "controllers", controllers);
}

static bool is_accelerator(const struct place *device)
{
	json_t *text __autojson = read_text(device, "class");
	unsigned long class = strtoul(json_string_value(text) ?: "", NULL, 16);

	return class >> 16 == PCI_CLASS_DISPLAY || class >> 16 == PCI_CLASS_ACCELERATOR ||
	       class >> 8 == PCI_CLASS_COPROCESSOR;
}

/* PCI gives only numbers.  NVIDIA's driver and amdgpu each have a place for the name. */
static json_t *accelerator_model(const struct place *device)
{
	struct place root = { .root = device->root };
	struct place nvidia = below(&root, "proc/driver/nvidia/gpus/%s", basename(device->path));

	if (exists(&nvidia, "information"))
		return read_field(&nvidia, "information", "Model");
	if (exists(device, "product_name"))
		return read_text(device, "product_name");
	return evidence_unavailable("no driver names it; see vendor_id and device_id");
}

static json_t *describe_accelerator(const struct place *device)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}",
			 "model", accelerator_model(device),
			 "class", read_text(device, "class"),
			 "vendor_id", read_text(device, "vendor"),
			 "device_id", read_text(device, "device"),
			 "driver", read_link(device, "driver"),
			 "driver_version", read_text(device, "driver/module/version"));
}

/* Loopback, bridges, veth pairs, loop devices and the like have no device behind them. */
static bool is_physical(const struct place *entry)
{
	return exists(entry, "device");
}

static json_t *describe_interface(const struct place *interface)
{
	return json_pack("{s:o, s:o, s:o}",
			 "driver", read_link(interface, "device/driver"),
			 "mtu", to_number(read_text(interface, "mtu"), 1),
			 "megabits_per_second", to_number(read_text(interface, "speed"), 1));
}

static json_t *describe_disk(const struct place *disk)
{
	json_t *rotational = read_text(disk, "queue/rotational");

	if (json_is_string(rotational)) {
		bool spins = !strcmp(json_string_value(rotational), "1");

		json_decref(rotational);
		rotational = json_boolean(spins);
	}
	return json_pack("{s:o, s:o, s:o}",
			 "model", read_text(disk, "device/model"),
			 "bytes", to_number(read_text(disk, "size"), SECTOR_SIZE),
			 "rotational", rotational);
}

static json_t *describe_machine(const struct place *root)
{
	return json_pack("{s:o, s:o, s:o, s:o}",
			 "vendor", read_text(root, "sys/class/dmi/id/sys_vendor"),
			 "model", read_text(root, "sys/class/dmi/id/product_name"),
			 "firmware", read_text(root, "sys/class/dmi/id/bios_version"),
			 "kernel", read_text(root, "proc/sys/kernel/osrelease"));
}

static json_t *undeclared(void)
{
	return evidence_unavailable("the host cannot observe it, and it was not declared");
}

json_t *hardware_describe(const char *path)
{
	int fd __autoclose = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct place root = { .root = fd };

	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "machine", describe_machine(&root),
			 "cpu", describe_cpu(&root),
			 "memory", describe_memory(&root),
			 "accelerators",
			 list(&root, "sys/bus/pci/devices", is_accelerator, describe_accelerator),
			 "network", list(&root, "sys/class/net", is_physical, describe_interface),
			 "storage", list(&root, "sys/block", is_physical, describe_disk),
			 "precision", undeclared(),
			 "inference_stack", undeclared(),
			 "harness", undeclared());
}

json_t *hardware_record(const struct session *session)
{
	return hardware_describe("/");
}
