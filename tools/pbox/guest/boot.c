// SPDX-License-Identifier: GPL-2.0
/* From the initramfs to a system that can run a container, and the machine's end. */
#include <net/if.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#include <linux/vm_sockets.h>

#include "guest/guest.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/rtnl.h"
#include "vm/kit_layout.h"
#include "vm/vm.h"

#define NEW_ROOT	"/root"
#define SAFE		(MS_NOSUID | MS_NODEV | MS_NOEXEC)
#define ACPI_TABLE	"/sys/firmware/acpi/tables/DSDT"
#define ACPI_TABLE_MAX	(16 << 20)

static const struct {
	const char *type, *path;
	unsigned long flags;
	const char *options;
} mounts[] = {
	{ "proc", "/proc", SAFE, NULL },
	{ "sysfs", "/sys", SAFE, NULL },
	{ "cgroup2", "/sys/fs/cgroup", SAFE, "nsdelegate" },
	{ "devtmpfs", "/dev", MS_NOSUID, NULL },
	{ "devpts", "/dev/pts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620" },
	{ "tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=755" },
};

static int make_folder(const char *path)
{
	return mkdir(path, 0755) && errno != EEXIST ? -1 : 0;
}

/* pivot_root() refuses a root with no mount above it.  A bind of itself has one, at no cost. */
static int make_root(struct pb_error *err)
{
	if (make_folder(NEW_ROOT) || mount("/", NEW_ROOT, NULL, MS_BIND, NULL) || chdir(NEW_ROOT) ||
	    mount(".", "/", NULL, MS_MOVE, NULL) || chroot(".") || chmod("/", 0755))
		return pb_fail_errno(err, "cannot make a root");
	return 0;
}

static int make_files(struct pb_error *err)
{
	static const char *const folders[] = { "/etc", "/tmp", "/var", "/var/lib", GUEST_STATE };

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		if (make_folder(mounts[i].path) || mount(mounts[i].type, mounts[i].path,
							 mounts[i].type, mounts[i].flags,
							 mounts[i].options))
			return pb_fail_errno(err, "cannot mount %s", mounts[i].path);
	}
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (make_folder(folders[i]))
			return pb_fail_errno(err, "cannot make %s", folders[i]);
	}
	/* With no console, the first files to be opened would be taken for the three streams. */
	for (int fd = 0; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			return pb_fail_errno(err, "cannot open /dev/null");
	}
	/* There is no modprobe, and the kernel would try to start it for each unknown name. */
	write_file(AT_FDCWD, "/proc/sys/kernel/modprobe", "\n");
	return 0;
}

/* The file is memory, which the sandbox can use. */
static int load_module(const char *path, struct pb_error *err)
{
	__autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
		return pb_fail_errno(err, "cannot load %s", path);
	unlink(path);
	return 0;
}

static int is_module(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

static int load_modules(const char *folder, bool needed, struct pb_error *err)
{
	__autofree struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_module, alphasort), ret = 0;

	if (count < 0 && errno != ENOENT)
		return pb_fail_errno(err, "cannot list %s", folder);
	for (int i = 0; i < count; i++) {
		__autofree char *path = path_join(folder, entries[i]->d_name);
		struct pb_error declined;

		if (needed)
			ret = ret ?: load_module(path, err);
		else if (load_module(path, &declined))
			fprintf(stderr, "%s\n", declined.text);
		free(entries[i]);
	}
	return ret;
}

static int listen_for_host(struct pb_error *err)
{
	const struct sockaddr_vm address = {
		.svm_family = AF_VSOCK,
		.svm_cid = VMADDR_CID_ANY,
		.svm_port = VM_PORT,
	};
	int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd >= 0 && !bind(fd, (const struct sockaddr *)&address, sizeof(address)) &&
	    !listen(fd, 1))
		return fd;
	close_fd(&fd);
	return pb_fail_errno(err, "cannot listen on vsock");
}

static int accept_host(int listener, struct pb_error *err)
{
	for (;;) {
		struct sockaddr_vm peer = {};
		socklen_t len = sizeof(peer);
		int fd = accept4(listener, (struct sockaddr *)&peer, &len, SOCK_CLOEXEC);

		if (fd >= 0 && peer.svm_cid == VMADDR_CID_HOST)
			return fd;
		if (fd < 0 && errno != EINTR && errno != ECONNABORTED)
			return pb_fail_errno(err, "cannot accept the host's connection");
		close_fd(&fd);
	}
}

/* The host connects, and sends its first request, while the other modules load. */
int guest_boot(struct pb_error *err)
{
	__autoclose int listener = -1;

	if (getpid() != 1)
		return pb_fail(err, EPERM, "this is the first process of a guest; run 'pbox'");
	if (make_root(err) || make_files(err) || load_modules(KIT_MODULES_LINK, true, err))
		return -err->code;
	listener = listen_for_host(err);
	if (listener < 0 || load_modules(KIT_MODULES_SANDBOX, true, err) ||
	    load_module(KIT_OWN_MODULE_PATH, err) || load_modules(KIT_MODULES_DEVICES, false, err))
		return -err->code;
	if (rtnl_raise(if_nametoindex("lo")) || setenv("PATH", KIT_PROGRAMS, 1))
		return pb_fail_errno(err, "cannot raise the loopback");
	return accept_host(listener, err);
}

/* ACPI calls that state S5.  Without it, the kernel would only halt, and the VMM live on. */
static bool can_power_off(void)
{
	__autoclose int fd = open(ACPI_TABLE, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	__autofree char *table = fd < 0 ? NULL : read_all(fd, ACPI_TABLE_MAX, &len);

	return table && memmem(table, len, "_S5_", strlen("_S5_"));
}

/* Cloud Hypervisor starts again after a reset.  Firecracker ends by nothing else. */
void guest_halt(const struct pb_error *why)
{
	if (why)
		pb_error_print("pbox-guest", why, false);
	if (getpid() == 1) {
		tcdrain(STDERR_FILENO);
		reboot(can_power_off() ? RB_POWER_OFF : RB_AUTOBOOT);
	}
	exit(!!why);
}
