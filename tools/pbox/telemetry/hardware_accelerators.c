// SPDX-License-Identifier: GPL-2.0
/* GPUs and their like, with the names and versions that PCI alone does not give. */
#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "evidence/evidence.h"
#include "session/alloc.h"
#include "telemetry/hardware.h"
#include "telemetry/hardware_parts.h"

#define PCI_CLASS_DISPLAY	0x03
#define PCI_CLASS_COPROCESSOR	0x0b40
#define PCI_CLASS_ACCELERATOR	0x12
#define PCI_IDS_SIZE_MAX	(16 << 20)

#define PCI_DEVICES	"sys/bus/pci/devices"
#define NVIDIA_GPUS	"proc/driver/nvidia/gpus"

static unsigned long read_hex(const struct place *device, const char *name)
{
	json_t *text __autojson = place_text(device, name);

	return strtoul(json_string_value(text) ?: "", NULL, 16);
}

bool hardware_class_is_card(unsigned long class)
{
	return class >> 16 == PCI_CLASS_DISPLAY || class >> 16 == PCI_CLASS_ACCELERATOR ||
	       class >> 8 == PCI_CLASS_COPROCESSOR;
}

static bool is_accelerator(const struct place *device)
{
	return hardware_class_is_card(read_hex(device, "class"));
}

/* A vendor's line is followed by its devices, each indented by one tab. */
static json_t *listed_model(const struct place *device, const char *database)
{
	struct place file = place_below(&(struct place){ .root = device->root }, "%s", database);
	char *vendor __autofree = xasprintf("\n%04lx  ", read_hex(device, "vendor"));
	char *wanted __autofree = xasprintf("\t%04lx  ", read_hex(device, "device"));
	char *ids __autofree = place_read(&file, PCI_IDS_SIZE_MAX, NULL);
	const char *line = ids ? strstr(ids, vendor) : NULL;

	while (line && (line = strchr(line + 1, '\n')) && !isxdigit(line[1])) {
		if (!strncmp(line + 1, wanted, strlen(wanted)))
			return place_trimmed(line + 1 + strlen(wanted));
	}
	return NULL;
}

static struct place nvidia_twin(const struct place *device)
{
	return place_below(&(struct place){ .root = device->root }, NVIDIA_GPUS "/%s",
			   basename(device->path));
}

/* NVIDIA's driver and amdgpu each have a place for the name. */
static json_t *model(const struct place *device)
{
	struct place nvidia = nvidia_twin(device);
	json_t *name __autojson = place_exists(&nvidia, "information") ?
				  place_field(&nvidia, "information", "Model") :
				  place_text(device, "product_name");

	if (json_is_string(name))
		return json_incref(name);
	return listed_model(device, "usr/share/misc/pci.ids") ?:
	       listed_model(device, "usr/share/hwdata/pci.ids") ?:
	       evidence_unavailable("no driver or pci.ids names it; see vendor_id and device_id");
}

/* The first word of digits and dots.  The rest of the line may name the host that built it. */
static json_t *nvidia_version(const struct place *root)
{
	json_t *line __autojson = place_field(root, "proc/driver/nvidia/version", "NVRM version");
	const char *word = json_string_value(line);

	if (!word)
		return json_incref(line);
	while ((word = strchr(word, ' '))) {
		size_t len = strspn(++word, "0123456789.");

		if (memchr(word, '.', len) && (!word[len] || word[len] == ' '))
			return evidence_text(word, len);
	}
	return evidence_unavailable("/proc/driver/nvidia/version has no version number");
}

/* A driver of the kernel's own tree has no version but the kernel's. */
static json_t *driver_version(const struct place *device)
{
	struct place root = { .root = device->root }, nvidia = nvidia_twin(device);
	json_t *taint __autojson = place_text(device, "driver/module/taint");

	if (place_exists(device, "driver/module/version"))
		return place_text(device, "driver/module/version");
	if (place_exists(&nvidia, "information"))
		return nvidia_version(&root);
	if (!place_exists(device, "driver"))
		return evidence_unavailable("it has no driver");
	if (strchr(json_string_value(taint) ?: "", 'O'))
		return evidence_unavailable("its driver is not the kernel's, and states none");
	return place_text(&root, "proc/sys/kernel/osrelease");
}

static json_t *describe_accelerator(const struct place *device)
{
	struct place nvidia = nvidia_twin(device);
	bool is_nvidia = place_exists(&nvidia, "information");

	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "model", model(device),
			 "class", place_text(device, "class"),
			 "vendor_id", place_text(device, "vendor"),
			 "device_id", place_text(device, "device"),
			 "firmware", is_nvidia ? place_field(&nvidia, "information", "Video BIOS") :
						 place_text(device, "vbios_version"),
			 "driver", is_nvidia ? json_string("nvidia") : place_link(device, "driver"),
			 "driver_version", driver_version(device));
}

static struct place pci_twin(const struct place *gpu)
{
	return place_below(&(struct place){ .root = gpu->root }, PCI_DEVICES "/%s",
			   basename(gpu->path));
}

/* A container may be shown NVIDIA's list, and no PCI bus. */
static bool is_off_the_bus(const struct place *gpu)
{
	struct place device = pci_twin(gpu);

	return !place_exists(&device, "class");
}

static json_t *describe_gpu(const struct place *gpu)
{
	struct place device = pci_twin(gpu);

	return describe_accelerator(&device);
}

json_t *hardware_accelerators(const struct place *root)
{
	json_t *found __autojson = place_list(root, PCI_DEVICES, is_accelerator,
					      describe_accelerator);
	json_t *others __autojson = place_list(root, NVIDIA_GPUS, is_off_the_bus, describe_gpu);

	if (!json_array_size(others))
		return json_incref(found);
	if (!json_is_array(found))
		return json_incref(others);
	return json_array_extend(found, others) ? NULL : json_incref(found);
}

json_t *hardware_pci_device(const char *address)
{
	int fd __autoclose = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct place device = place_below(&(struct place){ .root = fd }, PCI_DEVICES "/%s", address);
	json_t *fields = must(describe_accelerator(&device));

	xjson_set(fields, "name", json_string(address));
	return fields;
}
