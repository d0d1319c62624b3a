// SPDX-License-Identifier: GPL-2.0
/* Firecracker, by version 1.17.0-dev of its API description. */
#include "session/alloc.h"
#include "vm/vmm.h"

/* It ends when the guest asks the keyboard's controller for a reset, and has no more of that. */
#define OPTIONS	"reboot=k panic=-1 i8042.noaux i8042.nomux i8042.dumbkbd"

static int prepare(struct vm *vm, struct pb_error *err)
{
	vmm_option(vm, "--api-sock", VM_FOLDER_INSIDE "/" VMM_API_SOCKET);
	/* Its log goes to stdout, between the bytes of the console. */
	vmm_option(vm, "--level", "Error");
	return 0;
}

static int put_boot_source(struct vm *vm, struct pb_error *err)
{
	__autofree char *options = vmm_command_line(vm, OPTIONS);

	return vmm_put(vm, "/boot-source",
		       must(json_pack("{so,so,ss}",
				      "kernel_image_path", vmm_file(vm->machine.kernel),
				      "initrd_path", vmm_file(vm->machine.initramfs),
				      "boot_args", options)), err);
}

static int put_drive(struct vm *vm, unsigned int index, struct pb_error *err)
{
	const struct vm_disk *disk = &vm->machine.disks[index];
	__autofree char *id = xasprintf("disk%u", index), *path = xasprintf("/drives/%s", id);

	return vmm_put(vm, path, must(json_pack("{ss,so,sb,sb}", "drive_id", id,
						"path_on_host", vmm_file(disk->file),
						"is_read_only", !disk->writable,
						"is_root_device", false)), err);
}

static int configure(struct vm *vm, struct pb_error *err)
{
	const struct vm_machine *machine = &vm->machine;
	int ret;

	ret = vmm_put(vm, "/machine-config",
		      must(json_pack("{si,sI}", "vcpu_count", machine->cpus,
				     "mem_size_mib", (json_int_t)(machine->memory >> 20))), err) ?:
	      put_boot_source(vm, err);
	for (unsigned int i = 0; !ret && i < machine->nr_disks; i++)
		ret = put_drive(vm, i, err);
	return ret ?:
	       vmm_put(vm, "/vsock",
		       must(json_pack("{si,so}", "guest_cid", VMM_SOCKET_CID,
				      "uds_path", vmm_file(VMM_GUEST_SOCKET))), err) ?:
	       vmm_put(vm, "/actions",
		       must(json_pack("{ss}", "action_type", "InstanceStart")), err);
}

const struct vmm_backend vmm_firecracker = {
	.name = "firecracker",
	.title = "Firecracker",
	.program = "firecracker",
	.banner = "Firecracker v",
	.advice = "put a release in PATH, though pbox has not yet run on the real thing",
	.cpus_max = 32,
	.untried = true,
	.prepare = prepare,
	.configure = configure,
	.dial = vmm_socket_dial,
};
