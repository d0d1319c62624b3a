// SPDX-License-Identifier: GPL-2.0
/* Whether the host has KVM, and whether a VMM uses it. */
#include <cpuid.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/host.h"
#include "vm/vmm.h"

#define CPUID_VMX	(1U << 5)
#define CPUID_SVM	(1U << 2)
#define VCPU_LINK	"anon_inode:kvm-vcpu"
#define PROCS_SIZE_MAX	(1 << 20)
#define DEPTH_MAX	8

#define NO_KVM		"Tier 3 needs KVM"
#define ADVICE		"turn virtualization on in the firmware or the outer hypervisor, " \
			"or give --emulate, which does not qualify"

static bool cpu_has(unsigned int leaf, unsigned int feature)
{
	unsigned int a, b, c, d;

	return __get_cpuid(leaf, &a, &b, &c, &d) && (c & feature);
}

const char *kvm_driver(struct pb_error *err)
{
	if (cpu_has(1, CPUID_VMX))
		return "kvm_intel";
	if (cpu_has(0x80000001, CPUID_SVM))
		return "kvm_amd";
	pb_fail(err, ENODEV, NO_KVM ": this CPU offers neither VT-x nor AMD-V; " ADVICE);
	return NULL;
}

int kvm_check(struct loop *loop, struct pb_error *err)
{
	const char *driver = kvm_driver(err);
	__autoclose int fd = -1;

	if (!driver)
		return -err->code;
	if (loop && host_load_driver(loop, driver, KVM_DEVICE, ADVICE, err))
		return pb_context(err, NO_KVM);
	fd = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return pb_fail_errno(err, NO_KVM ": cannot open " KVM_DEVICE);
	if (ioctl(fd, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
		return pb_fail(err, ENODEV, NO_KVM ": " KVM_DEVICE " does not answer as KVM; %s",
			       ADVICE);
	return 0;
}

/* The kernel names these links, and a file's would begin with a slash. */
static unsigned int count_in_process(const char *pid)
{
	__autofree char *path = xasprintf("/proc/%s/fd", pid);
	__autoclosedir DIR *fds = open_listing(AT_FDCWD, path);
	char link[sizeof(VCPU_LINK) - 1];
	unsigned int count = 0;

	for (struct dirent *entry; fds && (entry = next_entry(fds));) {
		if (readlinkat(dirfd(fds), entry->d_name, link, sizeof(link)) == sizeof(link))
			count += !memcmp(link, VCPU_LINK, sizeof(link));
	}
	return count;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static unsigned int count_in_cgroup(int parent, const char *name, unsigned int depth)
{
	__autoclosedir DIR *cgroup = depth < DEPTH_MAX ? open_listing(parent, name) : NULL;
	__autofree char *pids = NULL;
	unsigned int count = 0;

	if (!cgroup)
		return 0;
	pids = read_file(dirfd(cgroup), "cgroup.procs", PROCS_SIZE_MAX);
	for (char *rest = pids, *pid; (pid = strsep(&rest, "\n")) && *pid;)
		count += count_in_process(pid);
	for (struct dirent *entry; (entry = next_entry(cgroup));) {
		if (entry->d_type == DT_DIR)
			count += count_in_cgroup(dirfd(cgroup), entry->d_name, depth + 1);
	}
	return count;
}

unsigned int kvm_count_vcpus(int cgroup)
{
	return count_in_cgroup(cgroup, ".", 0);
}
