// SPDX-License-Identifier: GPL-2.0
/* What the runtime is told of the VMM's container. */
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/oci.h"
#include "vm/jail.h"

/* For the VMM itself, its page tables, and the cache of the disks, which can be given back. */
#define MARGIN_FIXED	(512ULL << 20)
#define MARGIN_SHARE	64

/* A sandbox of programs has these, and a VMM has no use for them. */
static const char *const needless[] = {
	"ptrace", "process_vm_readv", "process_vm_writev", "chroot", "unshare", "personality",
	"mknod", "mknodat", "link", "linkat", "symlink", "symlinkat", "name_to_handle_at",
	"setxattr", "lsetxattr", "fsetxattr", "vmsplice", "remap_file_pages",
	"msgctl", "msgget", "msgrcv", "msgsnd", "semctl", "semget", "semop", "semtimedop",
	"shmat", "shmctl", "shmdt", "shmget", "mq_open", "mq_unlink", "mq_notify", "mq_getsetattr",
	"mq_timedsend", "mq_timedreceive",
};

uint64_t jail_memory_limit(const struct vm_machine *machine)
{
	return machine->memory + machine->memory / MARGIN_SHARE + MARGIN_FIXED;
}

static bool is_needless(const json_t *rule, const char *name)
{
	const json_t *first = json_array_get(json_object_get(rule, "args"), 0);

	for (size_t i = 0; i < ARRAY_SIZE(needless); i++) {
		if (!strcmp(name, needless[i]))
			return true;
	}
	return !strcmp(name, "socket") &&
	       json_integer_value(json_object_get(first, "valueTwo")) != AF_UNIX;
}

/* That of every sandbox, with one ABI, one family of sockets, and fewer calls. */
static json_t *narrow_profile(void)
{
	json_t *profile = must(seccomp_profile(0)), *rules = json_object_get(profile, "syscalls");

	xjson_set(profile, "architectures", json_pack("[s]", "SCMP_ARCH_X86_64"));
	for (size_t i = json_array_size(rules); i--;) {
		json_t *rule = json_array_get(rules, i), *names = json_object_get(rule, "names");

		for (size_t j = json_array_size(names); j--;) {
			if (is_needless(rule, json_string_value(json_array_get(names, j))))
				json_array_remove(names, j);
		}
		if (!json_array_size(names))
			json_array_remove(rules, i);
	}
	return profile;
}

static json_t *limit_of(const char *type, uint64_t value)
{
	return json_pack("{ss,sI,sI}", "type", type, "soft", (json_int_t)value,
			 "hard", (json_int_t)value);
}

/* A VMM may keep the guest's memory in a file too. */
static uint64_t largest_file(const struct vm *vm)
{
	uint64_t size = vm->machine.memory;
	struct stat st;

	for (unsigned int i = 0; i < vm->machine.nr_disks; i++) {
		const struct vm_disk *disk = &vm->machine.disks[i];

		if (disk->writable && !fstatat(vm->dir, disk->file, &st, 0))
			size = MAX(size, (uint64_t)st.st_size);
	}
	return size;
}

static json_t *process_of(const struct vm_jail *jail, char *const *argv)
{
	static char *const env[] = { "PATH=/usr/bin:/bin", "HOME=/", NULL };
	const struct vm_machine *machine = &jail->vm->machine;
	const struct user user = { .uid = jail->ids.first, .gid = jail->ids.first };
	json_t *process = oci_process(argv, env, VM_FOLDER_INSIDE, &user, 0);

	if (!process)
		return NULL;
	xjson_set(process, "capabilities", json_pack("{s[]}", "bounding"));
	xjson_set(process, "noNewPrivileges", json_true());
	xjson_append(json_object_get(process, "rlimits"),
		     limit_of("RLIMIT_FSIZE", largest_file(jail->vm)));
	/* VFIO pins all of the guest's memory. */
	if (machine->pci)
		xjson_append(json_object_get(process, "rlimits"),
			     limit_of("RLIMIT_MEMLOCK", jail_memory_limit(machine)));
	return process;
}

static void add_mount(json_t *mounts, const char *path, const char *type, const char *option)
{
	xjson_append(mounts, json_pack("{ss,ss,ss,s[sss]}", "destination", path, "type", type,
				       "source", type, "options", "nosuid", "noexec", option));
}

/* The runtime makes them afresh in the jail's own /dev, so the host's keep their owners. */
static json_t *nodes_of(const struct vm_jail *jail, uint32_t *devices, struct pb_error *err)
{
	const struct vm_machine *machine = &jail->vm->machine;
	__autojson json_t *nodes = must(json_array());
	json_int_t id = jail->ids.first;
	struct stat st;

	for (unsigned int i = 0; i < machine->nr_nodes; i++) {
		if (stat(machine->nodes[i], &st) || !S_ISCHR(st.st_mode)) {
			pb_fail(err, ENODEV, "there is no device %s; load its driver",
				machine->nodes[i]);
			return NULL;
		}
		devices[i] = st.st_rdev;
		xjson_append(nodes, json_pack("{ss,ss,si,si,si,sI,sI}", "path", machine->nodes[i],
					      "type", "c", "major", major(st.st_rdev),
					      "minor", minor(st.st_rdev), "fileMode", 0600,
					      "uid", id, "gid", id));
	}
	return json_incref(nodes);
}

json_t *jail_spec(const struct vm_jail *jail, char *const *argv, json_t *mounts, uint32_t *devices,
		  struct pb_error *err)
{
	__autojson json_t *nodes = nodes_of(jail, devices, err), *process = process_of(jail, argv);
	__autofree char *run = xasprintf("size=1m,nr_inodes=64,mode=700,uid=%u", jail->ids.first);

	if (nodes && !process)
		pb_fail(err, EILSEQ, "the command line of %s is not UTF-8", argv[0]);
	if (!nodes || !process)
		return NULL;
	/* All of it: QEMU reads the policy of overcommit before it maps unreserved memory. */
	add_mount(mounts, "/proc", "proc", "nodev");
	add_mount(mounts, "/dev", "tmpfs", "mode=755");
	add_mount(mounts, VM_FOLDER_INSIDE "/" VM_RUN, "tmpfs", run);
	/* A VMM finds a device's IOMMU group there. */
	if (jail->vm->machine.pci)
		add_mount(mounts, "/sys", "sysfs", "ro");
	return must(json_pack("{ss,s{ss},sO,sO,s{ss+,s[{ss}{ss}{ss}{ss}{ss}{ss}],ss,sO,so}}",
			      "ociVersion", "1.0.2", "root", "path", JAIL_ROOT, "process", process,
			      "mounts", mounts, "linux",
			      "cgroupsPath", "/" CGROUP_PREFIX, jail->oci.id,
			      "namespaces", "type", "pid", "type", "mount", "type", "network",
			      "type", "ipc", "type", "uts", "type", "cgroup",
			      "rootfsPropagation", "private", "devices", nodes,
			      "seccomp", narrow_profile()));
}
