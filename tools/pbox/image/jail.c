// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "image/jail.h"
#include "session/fs.h"

/*
 * SYS_ADMIN is for overlayfs's trusted.* attributes: the filter leaves it no other use.  Without
 * MKNOD, the only device that can be made is a whiteout.
 */
#define CAPABILITIES	(1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | \
			 1U << CAP_FSETID | 1U << CAP_SETFCAP | 1U << CAP_SYS_ADMIN)

#define LOAD(field)	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define PASS		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define CALL(name)	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1)

static const struct sock_filter filter[] = {
	LOAD(arch),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0), REFUSE,
	LOAD(nr),
	CALL(read), PASS, CALL(write), PASS, CALL(pread64), PASS, CALL(pwrite64), PASS,
	CALL(openat), PASS, CALL(openat2), PASS, CALL(close), PASS, CALL(dup), PASS,
	CALL(lseek), PASS, CALL(fstat), PASS, CALL(newfstatat), PASS, CALL(getdents64), PASS,
	CALL(fchdir), PASS, CALL(mkdirat), PASS, CALL(mknodat), PASS, CALL(symlinkat), PASS,
	CALL(linkat), PASS, CALL(unlinkat), PASS, CALL(renameat), PASS, CALL(ftruncate), PASS,
	CALL(fchown), PASS, CALL(fchownat), PASS, CALL(fchmod), PASS, CALL(fchmodat), PASS,
	CALL(utimensat), PASS, CALL(fgetxattr), PASS, CALL(flistxattr), PASS,
	CALL(fsetxattr), PASS, CALL(lsetxattr), PASS, CALL(fremovexattr), PASS,
	CALL(lremovexattr), PASS, CALL(brk), PASS, CALL(mmap), PASS, CALL(munmap), PASS,
	CALL(mremap), PASS, CALL(futex), PASS, CALL(exit_group), PASS,
#ifdef __SANITIZE_ADDRESS__
	CALL(madvise), PASS, CALL(sigaltstack), PASS, CALL(getpid), PASS, CALL(gettid), PASS,
#endif
	/* The later commands of fcntl() can signal other processes. */
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0), REFUSE,
	LOAD(args[1]),
	BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, F_GETFL, 0, 1), REFUSE,
	PASS,
};

int jail_open(const char *path, struct pb_error *err)
{
	struct mount_attr attr = { .attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV };
	__autoclose int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	char name[FD_PATH_SIZE];
	int fd;

	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		return pb_fail_errno(err, "cannot make a read-only mount of %s", path);
	fd = open(fd_path(tree, name), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	return fd < 0 ? pb_fail_errno(err, "cannot open %s", path) : fd;
}

static int close_others(const int *keep, size_t count)
{
	int last = -1;

	for (size_t i = 0; i < count; i++)
		last = MAX(keep[i], last);
	for (int fd = 0; fd < last; fd++) {
		bool kept = false;

		for (size_t i = 0; i < count; i++)
			kept |= keep[i] == fd;
		if (!kept)
			close(fd);
	}
	return close_range(last + 1, ~0U, 0);
}

static int limit_memory(void)
{
#ifdef __SANITIZE_ADDRESS__
	/* Its shadow is terabytes wide. */
	return 0;
#else
	struct rlimit limit;

	if (getrlimit(RLIMIT_AS, &limit))
		return -1;
	if (limit.rlim_cur > JAIL_MEMORY_MAX)
		limit.rlim_cur = JAIL_MEMORY_MAX;
	return setrlimit(RLIMIT_AS, &limit);
#endif
}

int jail_enter(const char *root, const int *keep, size_t count, struct pb_error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[_LINUX_CAPABILITY_U32S_3] = {
		{ .effective = CAPABILITIES, .permitted = CAPABILITIES },
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), (struct sock_filter *)filter };

	if (chdir(root) || chroot(".") || close_others(keep, count) || limit_memory() ||
	    syscall(SYS_capset, &header, caps) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program, 0, 0))
		return pb_fail_errno(err, "cannot confine the process that unpacks");
	return 0;
}
