// SPDX-License-Identifier: GPL-2.0
/* Cloud Hypervisor, by version 0.3.0 of its API description. */
#include "session/alloc.h"
#include "vm/vmm.h"

#define API	"/api/v1"

static int prepare(struct vm *vm, struct pb_error *err)
{
	vmm_option(vm, "--api-socket", "path=" VM_FOLDER_INSIDE "/" VMM_API_SOCKET);
	return 0;
}

/* Left to guess a disk's type, it would go by bytes that a guest can write. */
static json_t *describe_disks(const struct vm_machine *machine)
{
	json_t *disks = must(json_array());

	for (unsigned int i = 0; i < machine->nr_disks; i++) {
		const struct vm_disk *disk = &machine->disks[i];

		xjson_append(disks, json_pack("{so,sb,ss}", "path", vmm_file(disk->file),
					      "readonly", !disk->writable, "image_type", "Raw"));
	}
	return disks;
}

static json_t *describe(const struct vm *vm)
{
	/* After a reset it boots the guest again, so a kernel that panics is to stay as it is. */
	__autofree char *options = vmm_command_line(vm, "panic=0");
	const struct vm_machine *machine = &vm->machine;
	json_t *config = must(json_object());

	xjson_set(config, "cpus", json_pack("{si,si,sb}", "boot_vcpus", machine->cpus,
					    "max_vcpus", machine->cpus, "nested", false));
	xjson_set(config, "memory", json_pack("{sI}", "size", (json_int_t)machine->memory));
	xjson_set(config, "payload", json_pack("{so,so,ss}", "kernel", vmm_file(machine->kernel),
					       "initramfs", vmm_file(machine->initramfs),
					       "cmdline", options));
	xjson_set(config, "disks", describe_disks(machine));
	xjson_set(config, "vsock", json_pack("{si,so}", "cid", VMM_SOCKET_CID,
					     "socket", vmm_file(VMM_GUEST_SOCKET)));
	xjson_set(config, "serial", json_pack("{ss}", "mode", "Tty"));
	xjson_set(config, "console", json_pack("{ss}", "mode", "Off"));
	if (machine->pci && *machine->pci)
		xjson_set(config, "devices", json_array());
	for (char **address = machine->pci; address && *address; address++)
		xjson_append(json_object_get(config, "devices"),
			     json_pack("{ss+}", "path", "/sys/bus/pci/devices/", *address));
	return config;
}

static int configure(struct vm *vm, struct pb_error *err)
{
	return vmm_put(vm, API "/vm.create", describe(vm), err) ?:
	       vmm_put(vm, API "/vm.boot", NULL, err);
}

const struct vmm_backend vmm_cloud_hypervisor = {
	.name = "cloud-hypervisor",
	.title = "Cloud Hypervisor",
	.program = "cloud-hypervisor",
	.banner = "cloud-hypervisor ",
	.advice = "put a release in PATH, though pbox has not yet run on the real thing",
	.passes_pci = true,
	.untried = true,
	.prepare = prepare,
	.configure = configure,
	.dial = vmm_socket_dial,
};
