// SPDX-License-Identifier: GPL-2.0
/*
 * Evidence is handed to strangers, so nothing here identifies one machine: no
 * host name, serial number or hardware address.
 */
#include <fcntl.h>
#include <string.h>

#include "session/alloc.h"
#include "session/harness.h"
#include "session/session.h"
#include "session/state.h"
#include "telemetry/hardware.h"
#include "telemetry/hardware_parts.h"
#include "vm/vfio.h"

#define ADDRESS_DIGITS	12

static json_t *describe_cpu(const struct place *root)
{
	return json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "vendor", place_field(root, "proc/cpuinfo", "vendor_id"),
			 "model", place_field(root, "proc/cpuinfo", "model name"),
			 "family_id", place_field(root, "proc/cpuinfo", "cpu family"),
			 "model_id", place_field(root, "proc/cpuinfo", "model"),
			 "stepping", place_field(root, "proc/cpuinfo", "stepping"),
			 "microcode", place_field(root, "proc/cpuinfo", "microcode"),
			 "online", place_text(root, "sys/devices/system/cpu/online"));
}

bool hardware_is_physical(const struct place *entry)
{
	return place_exists(entry, "device");
}

/* udev names some interfaces after their address, as in enx0a1b2c3d4e5f. */
static bool holds_address(const char *name)
{
	for (; *name; name++) {
		if (strspn(name, "0123456789abcdefABCDEF") >= ADDRESS_DIGITS)
			return true;
	}
	return false;
}

/* The reason why a file cannot be read has its path, and so the name too. */
static void withhold_name(json_t *fields)
{
	for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
		if (json_is_object(json_object_iter_value(at)))
			xjson_set(fields, json_object_iter_key(at),
				  evidence_unavailable("the kernel does not report it"));
	}
	xjson_set(fields, "name", evidence_unavailable("it holds the hardware address"));
}

static json_t *describe_interface(const struct place *link)
{
	json_t *fields = json_pack("{s:o, s:o, s:o, s:o, s:o}",
				   "driver", place_link(link, "device/driver"),
				   "vendor_id", place_text(link, "device/vendor"),
				   "device_id", place_text(link, "device/device"),
				   "mtu", place_number(place_text(link, "mtu"), 1),
				   "megabits_per_second",
				   place_number(place_text(link, "speed"), 1));

	if (fields && holds_address(basename(link->path)))
		withhold_name(fields);
	return fields;
}

static json_t *describe_machine(const struct place *root)
{
	return json_pack("{s:o, s:o, s:o, s:o}",
			 "vendor", place_text(root, "sys/class/dmi/id/sys_vendor"),
			 "model", place_text(root, "sys/class/dmi/id/product_name"),
			 "firmware", place_text(root, "sys/class/dmi/id/bios_version"),
			 "kernel", place_text(root, "proc/sys/kernel/osrelease"));
}

static json_t *undeclared(const char *option)
{
	return evidence_unavailable("the host cannot observe it; declare it with %s", option);
}

static json_t *declaration(const char *text, const char *option)
{
	return text ? json_pack("{s:o}", "declared", evidence_text(text, strlen(text))) :
		      undeclared(option);
}

static json_t *stack_item(const struct declared *declared, const char *key)
{
	char *option __autofree = xasprintf("--stack %s=VALUE", key);
	size_t len = strlen(key);

	for (unsigned int i = 0; i < declared->nr_stack; i++) {
		const char *pair = declared->stack[i];

		if (!strncmp(pair, key, len) && pair[len] == '=')
			return declaration(pair + len + 1, option);
	}
	return undeclared(option);
}

static json_t *describe_stack(const struct declared *declared)
{
	if (!declared->nr_stack)
		return undeclared("--stack");
	return json_pack("{s:o, s:o, s:o, s:o}",
			 "framework", stack_item(declared, "framework"),
			 "version", stack_item(declared, "version"),
			 "scheduler", stack_item(declared, "scheduler"),
			 "safety_filter", stack_item(declared, "safety-filter"));
}

static json_t *describe_harness(const struct declared *declared, const char *sha256)
{
	if (!declared->harness_id && !sha256)
		return undeclared("--harness-id");
	return json_pack("{s:o, s:o}", "id", declaration(declared->harness_id, "--harness-id"),
			 "config_sha256", sha256 ? json_string(sha256) :
						   evidence_unavailable("no --harness was given"));
}

json_t *hardware_describe(const char *path)
{
	int fd __autoclose = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct place root = { .root = fd };

	return json_pack("{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o}",
			 "format", HARDWARE_FORMAT,
			 "machine", describe_machine(&root),
			 "cpu", describe_cpu(&root),
			 "memory", hardware_memory(&root),
			 "accelerators", hardware_accelerators(&root),
			 "network", place_list(&root, "sys/class/net", hardware_is_physical,
					       describe_interface),
			 "storage", hardware_disks(&root),
			 "volumes", hardware_volumes(&root));
}

/* Where the overlay is, and so where a sandbox's writes go. */
static json_t *describe_state(void)
{
	char *sessions __autofree = NULL;
	struct pb_error err;

	if (state_path(STATE_SESSIONS, &sessions, &err))
		return evidence_unavailable("%s", err.text);
	return hardware_file_system(sessions);
}

json_t *hardware_record(const struct session *session)
{
	const struct declared *declared = &session->config->declared;
	json_t *doc = must(hardware_describe("/"));

	xjson_set(doc, "file_system", describe_state());
	if (session->config->tier == 3)
		xjson_set(doc, "passed_through", vm_vfio_hardware(session));
	xjson_set(doc, "precision", declaration(declared->precision, "--precision"));
	xjson_set(doc, "inference_stack", describe_stack(declared));
	xjson_set(doc, "harness", describe_harness(declared, harness_sha256(session)));
	return doc;
}
