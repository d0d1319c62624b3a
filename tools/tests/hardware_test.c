// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence_fixture.h"
#include "telemetry/hardware.h"

#define PCI	"sys/bus/pci/devices/"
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
		{ "storage",
		  "[{\"bytes\":2199023255552,\"model\":\"Big Disk\",\"name\":\"sda\",\"rotational\":true}]" },
	};
	json_t *doc __autojson = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(tree); i++)
		folder_put_text(tree[i][0], tree[i][1]);
	assert_int_equal(symlink("../../drivers/nvidia", PCI "0000:01:00.0/driver"), 0);
	doc = hardware_describe(".");
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
		expect_json(json_incref(find(doc, expected[i][0])), expected[i][1]);
	assert_int_equal(json_array_size(find(doc, "accelerators")), 2);
	assert_int_equal(json_array_size(find(doc, "network")), 2);
}

static void what_is_unknown_has_a_reason(void **state)
{
	static const char *const items[] = {
		"cpu.model", "cpu.microcode", "accelerators", "memory.bytes", "memory.controllers",
		"network", "storage", "precision", "inference_stack", "harness",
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
		folder_test(what_is_unknown_has_a_reason),
		cmocka_unit_test(describes_this_machine),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
