// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence_fixture.h"
#include "telemetry/hardware.h"

#define PCI	"sys/bus/pci/devices/"
#define DMI	"sys/firmware/dmi/tables/DMI"
#define EDAC	"sys/devices/system/edac/mc/"

/* @path is keys and indices, with a dot between them. */
static json_t *find(json_t *value, const char *path)
{
	char *copy __autofree = strdup(path);

	for (char *key = strtok(copy, "."); key; key = strtok(NULL, "."))
		value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10)) :
					       json_object_get(value, key);
	return value;
}

static void expect_anonymous(const json_t *doc)
{
	char *text __autofree = json_dumps(doc, 0);

	assert_null(strstr(text, "SECRET"));
	assert_null(strstr(text, "0a1b2c"));
	assert_null(strstr(text, "0a:1b:2c"));
}

static void describes_a_server(void **state)
{
	static const char *const tree[][2] = {
		{ "proc/cpuinfo",
		  "processor\t: 0\nmodel name\t: Big CPU\nmodel\t\t: 143\nmicrocode\t: 0x2b\n" },
		{ "proc/meminfo", "MemTotal:       1048576 kB\nSwapTotal:            0 kB\n" },
		{ "proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t Big GPU\n" },
		{ "sys/devices/system/cpu/online", "0-3,8\n" },
		{ "sys/class/dmi/id/sys_vendor", "Maker\xff\n" },
		{ EDAC "mc0/mc_name", "Controller\n" },
		{ EDAC "mc0/dimm0/dimm_mem_type", "Registered-DDR5\n" },
		{ EDAC "mc0/dimm0/size", "1024\n" },
		{ PCI "0000:00:00.0/class", "0x060000\n" },
		{ PCI "0000:01:00.0/class", "0x030200\n" },
		{ PCI "0000:02:00.0/class", "0x120000\n" },
		{ "sys/bus/pci/drivers/nvidia/module/version", "550.1\n" },
		{ "sys/class/net/lo/mtu", "65536\n" },
		{ "sys/class/net/eth2/device/vendor", "" },
		{ "sys/class/net/eth2/speed", "25000\n" },
		{ "sys/class/net/eth10/device/vendor", "" },
		{ "sys/class/net/eth10/speed", "-1\n" },
		{ "sys/class/net/wlx0a1b2c3d4e5f/device/vendor", "" },
		{ "sys/class/net/wlx0a1b2c3d4e5f/address", "0a:1b:2c:3d:4e:5f\n" },
		{ "sys/block/dm-0/dm/name", "SECRET--vg-root\n" },
		{ "sys/block/dm-0/dm/uuid", "LVM-SECRET\n" },
		{ "sys/block/md0/md/level", "raid1\n" },
		{ "sys/block/md0/size", "2\n" },
		{ "sys/block/md0/slaves/sda1/size", "4\n" },
		{ "sys/block/sda/device/rev", "A1  " },
		{ "sys/block/sda/device/serial", "SECRET\n" },
		{ "sys/block/sda/queue/logical_block_size", "4096\n" },
		{ "sys/block/sda/queue/scheduler", "none [bfq] kyber\n" },
		{ "sys/block/loop0/size", "8\n" },
		{ "sys/block/sda/device/model", "Big Disk    " },
		{ "sys/block/sda/queue/rotational", "1\n" },
		{ "sys/block/sda/size", "4294967296\n" },
	};
	static const char *const expected[][2] = {
		{ "cpu.model", "\"Big CPU\"" },
		{ "cpu.model_id", "\"143\"" },
		{ "cpu.microcode", "\"0x2b\"" },
		{ "cpu.online", "\"0-3,8\"" },
		{ "cpu.stepping", "{\"unavailable\":\"/proc/cpuinfo has no \\\"stepping\\\"\"}" },
		{ "machine.vendor", "\"Maker\ufffd\"" },
		{ "memory.bytes", "1073741824" },
		{ "memory.swap_bytes", "0" },
		{ "memory.controllers.0.modules.0.type", "\"Registered-DDR5\"" },
		{ "memory.controllers.0.modules.0.bytes", "1073741824" },
		{ "accelerators.0.model", "\"Big GPU\"" },
		{ "accelerators.0.driver", "\"nvidia\"" },
		{ "accelerators.0.driver_version", "\"550.1\"" },
		{ "accelerators.1.name", "\"0000:02:00.0\"" },
		{ "network.0.megabits_per_second", "25000" },
		{ "network.1.megabits_per_second.unavailable",
		  "\"the kernel reports \\\"-1\\\"\"" },
		{ "network.2.name", "{\"unavailable\":\"it holds the hardware address\"}" },
		{ "storage",
		  "[{\"block_bytes\":4096,\"bytes\":2199023255552,\"firmware\":\"A1\","
		  "\"model\":\"Big Disk\",\"name\":\"sda\",\"rotational\":true,"
		  "\"scheduler\":\"bfq\"}]" },
		{ "volumes.0.kind", "\"lvm\"" },
		{ "volumes.1", "{\"bytes\":1024,\"kind\":\"raid1\","
			       "\"members\":[{\"bytes\":2048,\"name\":\"sda1\"}],"
			       "\"name\":\"md0\"}" },
	};
	json_t *doc __autojson = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tree); i++)
		folder_put_text(tree[i][0], tree[i][1]);
	assert_int_equal(symlink("../../drivers/nvidia", PCI "0000:01:00.0/driver"), 0);
	doc = hardware_describe(".");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		expect_json(json_incref(find(doc, expected[i][0])), expected[i][1]);
	assert_int_equal(json_array_size(find(doc, "accelerators")), 2);
	assert_int_equal(json_array_size(find(doc, "network")), 3);
	expect_anonymous(doc);
}

static void accelerators_get_names_and_versions(void **state)
{
	static const char *const tree[][2] = {
		{ "proc/sys/kernel/osrelease", "6.12.1\n" },
		{ "proc/driver/nvidia/version",
		  "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.133.20  "
		  "Release Build  (root@SECRET)  Tue Jun 25 01:26:03 UTC 2024\n" },
		{ "proc/driver/nvidia/gpus/0000:09:00.0/information",
		  "Model: \t\t Big GPU\nGPU UUID: \t GPU-SECRET\nVideo BIOS: \t 96.00.74\n" },
		{ "usr/share/misc/pci.ids",
		  "# A list\n1002  One\n\t0001  Wrong\n8086  Two\n# Note\n\t0003  Other\n"
		  "\t\t0001 0001  Board\n\t0001  Listed GPU\n9000  Three\n\t0002  Wrong\n" },
		{ PCI "0000:01:00.0/class", "0x030000\n" },
		{ PCI "0000:01:00.0/vendor", "0x8086\n" },
		{ PCI "0000:01:00.0/device", "0x0001\n" },
		{ PCI "0000:01:00.0/driver/module/taint", "\n" },
		{ PCI "0000:02:00.0/class", "0x030000\n" },
		{ PCI "0000:02:00.0/vendor", "0x8086\n" },
		{ PCI "0000:02:00.0/device", "0x0002\n" },
		{ PCI "0000:02:00.0/driver/module/taint", "OE\n" },
	};
	static const char *const expected[][2] = {
		{ "0.model", "\"Listed GPU\"" },
		{ "0.driver_version", "\"6.12.1\"" },
		{ "2.name", "\"0000:09:00.0\"" },
		{ "2.model", "\"Big GPU\"" },
		{ "2.firmware", "\"96.00.74\"" },
		{ "2.driver_version", "\"570.133.20\"" },
	};
	json_t *doc __autojson = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tree); i++)
		folder_put_text(tree[i][0], tree[i][1]);
	doc = hardware_describe(".");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		expect_json(json_incref(find(find(doc, "accelerators"), expected[i][0])),
			    expected[i][1]);
	assert_non_null(find(doc, "accelerators.1.model.unavailable"));
	assert_non_null(find(doc, "accelerators.1.driver_version.unavailable"));
	expect_anonymous(doc);
}

static const uint8_t smbios[] = {
	/* Another kind of structure. */
	1, 4, 0, 0, 'S', 'E', 'C', 'R', 'E', 'T', 0, 0,
	/* 64 GiB of DDR5, and its strings. */
	17, 0x22, 0, 0, 0, 0, 0, 0, 80, 0, 64, 0, 0xff, 0x7f, 9, 0,
	1, 0, 0x22, 0, 0, 0xe0, 0x15, 2, 3, 3, 4, 0, 0, 0, 1, 0, 0xc0, 0x12,
	'A', '1', 0, 'M', 'a', 'k', 'e', 'r', 0, 'S', 'E', 'C', 'R', 'E', 'T', 0,
	'P', 'a', 'r', 't', '-', '1', ' ', ' ', 0, 0,
	/* An empty slot. */
	17, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
	/* 512 KiB as SMBIOS 2.1 has it, in a slot whose string is missing. */
	17, 0x15, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0, 0x82, 0, 0, 7, 0, 2, 0, 0, 'B', 0, 0,
	127, 4, 0, 0, 0, 0,
};

static void memory_modules_come_from_smbios(void **state)
{
	static const char *const unknown[] = { "slot", "type", "vendor", "data_bits",
					       "megatransfers_per_second" };
	json_t *doc __autojson = NULL;

	folder_put(DMI, smbios, sizeof(smbios));
	doc = hardware_describe(".");
	assert_int_equal(json_array_size(find(doc, "memory.modules")), 2);
	expect_json(json_incref(find(doc, "memory.modules.0")),
		    "{\"bytes\":68719476736,\"data_bits\":64,\"megatransfers_per_second\":4800,"
		    "\"model\":\"Part-1\",\"rated_megatransfers_per_second\":5600,\"slot\":\"A1\","
		    "\"total_bits\":80,\"type\":\"DDR5\",\"vendor\":\"Maker\"}");
	expect_json(json_incref(find(doc, "memory.modules.1.bytes")), "524288");
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		assert_non_null(find(find(find(doc, "memory.modules.1"), unknown[i]),
				     "unavailable"));
	expect_anonymous(doc);
}

static void a_damaged_smbios_table_still_gives_a_record(void **state)
{
	uint64_t seed = 17;

	for (int round = 0; round < 500; round++) {
		struct jcs_text text __cleanup(jcs_text_release) = {};
		json_t *doc __autojson = NULL;
		char table[sizeof(smbios)];
		struct pb_error err;

		memcpy(table, smbios, sizeof(table));
		for (int i = 0; i < 3; i++) {
			size_t at = seeded_next(&seed) % sizeof(table);

			table[at] = (char)seeded_next(&seed);
		}
		folder_put(DMI, table,
			   round % 2 ? sizeof(table) : seeded_next(&seed) % sizeof(table));
		doc = hardware_describe(".");
		expect_ok(jcs_encode(doc, &text, &err), &err);
		assert_true(find(doc, "memory.modules.0.bytes") ||
			    find(doc, "memory.modules.unavailable"));
	}
}

static void what_is_unknown_has_a_reason(void **state)
{
	static const char *const items[] = {
		"cpu.model", "cpu.microcode", "accelerators", "memory.bytes", "memory.controllers",
		"memory.modules", "network", "storage", "volumes",
	};
	json_t *doc __autojson = hardware_describe(".");

	for (size_t i = 0; i < ARRAY_SIZE(items); i++)
		assert_true(json_string_length(find(find(doc, items[i]), "unavailable")) > 0);
}

static void describes_this_machine(void **state)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	json_t *doc __autojson = hardware_describe("/");
	struct pb_error err;

	expect_ok(jcs_encode(doc, &text, &err), &err);
	assert_true(json_is_string(find(doc, "cpu.model")));
	assert_true(json_integer_value(find(doc, "memory.bytes")) > 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(describes_a_server),
		folder_test(accelerators_get_names_and_versions),
		folder_test(memory_modules_come_from_smbios),
		folder_test(a_damaged_smbios_table_still_gives_a_record),
		folder_test(what_is_unknown_has_a_reason),
		cmocka_unit_test(describes_this_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
