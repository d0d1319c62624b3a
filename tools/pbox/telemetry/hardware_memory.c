// SPDX-License-Identifier: GPL-2.0
/* The memory, as the kernel, its EDAC drivers and the firmware's SMBIOS table describe it. */
#include <string.h>

#include "evidence/evidence.h"
#include "session/alloc.h"
#include "telemetry/hardware_parts.h"

#define SMBIOS_SIZE_MAX		(1 << 20)
#define SMBIOS_HEADER_SIZE	4
#define SMBIOS_MEMORY_DEVICE	17
#define SMBIOS_END		127

/* Offsets in a memory device.  Its serial number and asset tag are left alone. */
enum {
	DEVICE_TOTAL_WIDTH		= 0x08,
	DEVICE_DATA_WIDTH		= 0x0a,
	DEVICE_SIZE			= 0x0c,
	DEVICE_LOCATOR			= 0x10,
	DEVICE_TYPE			= 0x12,
	DEVICE_SPEED			= 0x15,
	DEVICE_MANUFACTURER		= 0x17,
	DEVICE_PART			= 0x1a,
	DEVICE_LONG_SIZE		= 0x1c,
	DEVICE_CONFIGURED_SPEED		= 0x20,
	DEVICE_LONG_SPEED		= 0x54,
	DEVICE_LONG_CONFIGURED_SPEED	= 0x58,
};

#define WORD_UNKNOWN	0xffff
#define SIZE_IS_LONG	0x7fff
#define SIZE_IN_KIB	0x8000
#define SPEED_IS_LONG	0xffff
#define LONG_MASK	0x7fffffff

/* A structure: @len bytes of fields, then strings, of which an empty one is the last. */
struct structure {
	const uint8_t *fields;
	size_t len;
};

/* Older firmware has shorter structures, and 0 means "unknown" in most fields. */
static uint32_t field(const struct structure *entry, size_t offset, size_t size)
{
	uint32_t value = 0;

	if (offset + size > entry->len)
		return 0;
	while (size--)
		value = value << 8 | entry->fields[offset + size];
	return value;
}

static json_t *unstated(void)
{
	return evidence_unavailable("the firmware does not state it");
}

static json_t *stated(uint64_t number)
{
	return number ? json_integer((json_int_t)number) : unstated();
}

static json_t *string_field(const struct structure *entry, size_t offset)
{
	const char *text = (const char *)entry->fields + entry->len;
	uint32_t number = field(entry, offset, 1);

	if (!number)
		return unstated();
	while (--number && *text)
		text += strlen(text) + 1;
	return place_trimmed(text) ?: unstated();
}

static uint64_t device_bytes(const struct structure *device)
{
	uint64_t size = field(device, DEVICE_SIZE, 2);

	if (size == WORD_UNKNOWN)
		return 0;
	if (size == SIZE_IS_LONG)
		return (uint64_t)(field(device, DEVICE_LONG_SIZE, 4) & LONG_MASK) << 20;
	return size & SIZE_IN_KIB ? (size - SIZE_IN_KIB) << 10 : size << 20;
}

static json_t *device_speed(const struct structure *device, size_t offset, size_t long_offset)
{
	uint32_t speed = field(device, offset, 2);

	return stated(speed == SPEED_IS_LONG ? field(device, long_offset, 4) & LONG_MASK : speed);
}

static json_t *device_width(const struct structure *device, size_t offset)
{
	uint32_t bits = field(device, offset, 2);

	return stated(bits == WORD_UNKNOWN ? 0 : bits);
}

static json_t *device_type(const struct structure *device)
{
	static const char *const names[] = {
		[0x03] = "DRAM", [0x07] = "RAM", [0x0f] = "SDRAM",
		[0x12] = "DDR", "DDR2", "DDR2 FB-DIMM",
		[0x18] = "DDR3", "FBD2", "DDR4", "LPDDR", "LPDDR2", "LPDDR3", "LPDDR4",
		[0x1f] = "non-volatile", "HBM", "HBM2", "DDR5", "LPDDR5", "HBM3",
	};
	uint32_t type = field(device, DEVICE_TYPE, 1);

	if (type < ARRAY_SIZE(names) && names[type])
		return json_string(names[type]);
	return evidence_unavailable("the firmware gives the type %#x", type);
}

static json_t *describe_device(const struct structure *device)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "slot", string_field(device, DEVICE_LOCATOR),
			 "type", device_type(device),
			 "bytes", stated(device_bytes(device)),
			 "vendor", string_field(device, DEVICE_MANUFACTURER),
			 "model", string_field(device, DEVICE_PART),
			 "data_bits", device_width(device, DEVICE_DATA_WIDTH),
			 "total_bits", device_width(device, DEVICE_TOTAL_WIDTH),
			 "rated_megatransfers_per_second",
			 device_speed(device, DEVICE_SPEED, DEVICE_LONG_SPEED),
			 "megatransfers_per_second",
			 device_speed(device, DEVICE_CONFIGURED_SPEED,
				      DEVICE_LONG_CONFIGURED_SPEED));
}

static json_t *smbios_modules(const struct place *root)
{
	struct place file = place_below(root, "sys/firmware/dmi/tables/DMI");
	json_t *modules __autojson = must(json_array());
	size_t size = 0;
	char *table __autofree = place_read(&file, SMBIOS_SIZE_MAX, &size);

	if (!table)
		return place_unreadable(&file);
	for (size_t at = 0; at + SMBIOS_HEADER_SIZE <= size && table[at] != SMBIOS_END;) {
		struct structure entry = { (uint8_t *)table + at, (uint8_t)table[at + 1] };
		const char *end = NULL;

		if (entry.len >= SMBIOS_HEADER_SIZE && entry.len < size - at)
			end = memmem(table + at + entry.len, size - at - entry.len, "\0", 2);
		if (!end)
			return evidence_unavailable("%s is damaged at byte %zu", file.path, at);
		/* A size of 0 is an empty slot. */
		if (table[at] == SMBIOS_MEMORY_DEVICE && field(&entry, DEVICE_SIZE, 2))
			xjson_append(modules, describe_device(&entry));
		if (json_array_size(modules) > PLACE_LIST_MAX)
			return evidence_unavailable("%s lists more than %d modules", file.path,
						    PLACE_LIST_MAX);
		at = end + 2 - table;
	}
	if (!json_array_size(modules))
		return evidence_unavailable("%s lists no module", file.path);
	return json_incref(modules);
}

static bool is_module(const struct place *entry)
{
	return place_exists(entry, "dimm_mem_type");
}

static json_t *describe_module(const struct place *module)
{
	return json_pack("{s:o, s:o, s:o}",
			 "label", place_text(module, "dimm_label"),
			 "type", place_text(module, "dimm_mem_type"),
			 "bytes", place_number(place_text(module, "size"), 1 << 20));
}

static bool is_controller(const struct place *entry)
{
	return place_exists(entry, "mc_name");
}

static json_t *describe_controller(const struct place *controller)
{
	return json_pack("{s:o, s:o}", "model", place_text(controller, "mc_name"),
			 "modules", place_list(controller, ".", is_module, describe_module));
}

json_t *hardware_memory(const struct place *root)
{
	json_t *controllers = place_list(root, "sys/devices/system/edac/mc", is_controller,
					 describe_controller);

	if (json_is_array(controllers) && !json_array_size(controllers)) {
		json_decref(controllers);
		controllers = evidence_unavailable("no EDAC driver describes the memory");
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:o}",
			 "bytes", place_number(place_field(root, "proc/meminfo", "MemTotal"), 1024),
			 "swap_bytes",
			 place_number(place_field(root, "proc/meminfo", "SwapTotal"), 1024),
			 "nodes", place_text(root, "sys/devices/system/node/online"),
			 "controllers", controllers,
			 "modules", smbios_modules(root));
}
