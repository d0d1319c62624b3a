// SPDX-License-Identifier: GPL-2.0
/*
 * QEMU's microvm, which its arguments describe in full.  A guest with a VFIO device gets a bare
 * q35 instead.  On QEMU 7.2's microvm, qboot does not reach the kernel with such a device under
 * nested KVM, and the initramfs overwrites SeaBIOS's ACPI tables.
 */
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/vmm.h"

#define BIOS			"bios-microvm.bin"
#define BIOS_Q35		"bios-256k.bin"
#define PVH_LOADER		"pvh.bin"
#define FIRMWARE_SIZE_MAX	(1 << 20)

/* Where QEMU's own build, and Debian's, keep it. */
static int open_firmware(const char *program, const char *name)
{
	static const char *const folders[] = {
		"../share/qemu", "../share/seabios", "qemu-bundle/usr/local/share/qemu",
	};
	int len = (int)(strrchr(program, '/') - program), fd = -1;

	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(folders); i++) {
		__autofree char *path = xasprintf("%.*s/%s/%s", len, program, folders[i], name);

		fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	if (fd < 0) {
		__autofree char *path = path_join("/usr/share/qemu", name);

		fd = open(path, O_RDONLY | O_CLOEXEC);
	}
	return fd;
}

/* The guest runs this code first, so it gets the very bytes that are recorded. */
static int add_firmware(struct vm *vm, const char *name, json_t *hashes, struct pb_error *err)
{
	__autoclose int from = open_firmware(vmm_program(vm), name), to = -1;
	char hash[SHA256_HEX_SIZE];
	__autofree char *data = NULL;
	size_t len;

	data = from < 0 ? NULL : read_all(from, FIRMWARE_SIZE_MAX, &len);
	if (!data)
		return pb_fail_errno(err, "cannot read QEMU's firmware, share/qemu/%s", name);
	to = openat(vm->dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	if (to < 0 || fchmod(to, 0444) || io_write(to, data, len))
		return pb_fail_errno(err, "cannot write %s/%s", vm->path, name);
	if (digest_of(data, len, hash, err))
		return -err->code;
	xjson_set(hashes, name, json_string(hash));
	return 0;
}

static bool has_pci(const struct vm *vm)
{
	return vm->machine.pci && *vm->machine.pci;
}

static void add_board(struct vm *vm)
{
	const struct vm_machine *machine = &vm->machine;
	bool emulate = vm->session->config->emulate;

	/* The board keeps its timers.  Linux probes the RTC even if it is not there, and stalls. */
	vmm_option(vm, "-machine", "%s,usb=off,%s",
		   has_pci(vm) ? "q35,sata=off,smbus=off,smm=off,vmport=off,i8042=off" :
				 "microvm,acpi=on,pcie=off,rtc=on",
		   "memory-backend=ram,mem-merge=off,dump-guest-core=off");
	/* That would need one more firmware file. */
	if (has_pci(vm))
		vmm_option(vm, "-global", "apic-common.vapic=false");
	/* With a thread for each emulated CPU, a kernel crashes when it patches its own code. */
	vmm_option(vm, "-accel", "%s", emulate ? "tcg,thread=single" : "kvm");
	vmm_option(vm, "-cpu", "%s,vmx=off,svm=off", emulate ? "max,la57=off" : "host");
	vmm_option(vm, "-smp", "%u", machine->cpus);
	vmm_option(vm, "-m", "%" PRIu64 "M", machine->memory >> 20);
	vmm_option(vm, "-object", "memory-backend-ram,id=ram,size=%" PRIu64 "M,reserve=off",
		   machine->memory >> 20);
}

static void add_devices(struct vm *vm)
{
	const struct vm_machine *machine = &vm->machine;
	const char *bus = has_pci(vm) ? "pci-non-transitional" : "device";

	vmm_option(vm, "-chardev", "stdio,id=console,signal=off");
	vmm_option(vm, "-serial", "chardev:console");
	vmm_option(vm, "-global", "virtio-mmio.force-legacy=false");
	vmm_option(vm, "-device", "vhost-vsock-%s,guest-cid=%u,vhostfd=%d", bus, vm->vmm->cid,
		   VMM_VHOST_FD);
	for (unsigned int i = 0; i < machine->nr_disks; i++) {
		const struct vm_disk *disk = &machine->disks[i];

		/* No disk outlives the guest, so none is flushed. */
		vmm_option(vm, "-blockdev",
			   "driver=file,node-name=disk%u,filename=%s/%s,%s,locking=off",
			   i, VM_FOLDER_INSIDE, disk->file,
			   disk->writable ? "discard=unmap,cache.no-flush=on" : "read-only=on");
		/* By default, a full disk of the host would pause the guest for ever. */
		vmm_option(vm, "-device", "virtio-blk-%s,drive=disk%u,werror=report", bus, i);
	}
	for (char **address = machine->pci; address && *address; address++)
		vmm_option(vm, "-device", "vfio-pci,host=%s", *address);
}

static int prepare(struct vm *vm, struct pb_error *err)
{
	/* A triple fault is the one way to reset this board, which then ends QEMU. */
	__autofree char *options = vmm_command_line(vm, "reboot=t panic=-1");
	const char *bios = has_pci(vm) ? BIOS_Q35 : BIOS;
	json_t *hashes = must(json_object());

	xjson_set(vm->vmm->record, "firmware", hashes);
	if (add_firmware(vm, bios, hashes, err) || add_firmware(vm, PVH_LOADER, hashes, err) ||
	    vhost_claim(vm->vmm, err))
		return -err->code;

	vmm_argument(vm, "-nodefaults");
	vmm_argument(vm, "-no-user-config");
	vmm_argument(vm, "-no-reboot");
	vmm_option(vm, "-display", "none");
	vmm_option(vm, "-monitor", "none");
	vmm_option(vm, "-name", "pbox,debug-threads=on");
	vmm_option(vm, "-sandbox", "on,%s",
		   "obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
	add_board(vm);
	vmm_option(vm, "-L", VM_FOLDER_INSIDE);
	vmm_option(vm, "-bios", VM_FOLDER_INSIDE "/%s", bios);
	vmm_option(vm, "-kernel", VM_FOLDER_INSIDE "/%s", vm->machine.kernel);
	vmm_option(vm, "-initrd", VM_FOLDER_INSIDE "/%s", vm->machine.initramfs);
	vmm_option(vm, "-append", "%s", options);
	add_devices(vm);
	return 0;
}

const struct vmm_backend vmm_qemu = {
	.name = "qemu",
	.title = "QEMU",
	.program = "qemu-system-x86_64",
	.banner = "QEMU emulator version ",
	.advice = "run 'apt install qemu-system-x86'",
	.emulates = true,
	.passes_pci = true,
	.uses_vhost = true,
	.prepare = prepare,
	.dial = vhost_dial,
};
