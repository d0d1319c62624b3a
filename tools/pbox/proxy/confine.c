// SPDX-License-Identifier: GPL-2.0
#include <grp.h>
#include <linux/capability.h>
#include <linux/sockios.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "broker/channel.h"
#include "dest.h"
#include "proxy/confine.h"
#include "session/ids.h"

/* A connection has at most two sockets and two files; the rest are idle ones to servers. */
#define DESCRIPTORS_MAX	(8 * CHANNEL_CONNECTIONS_MAX)
#define MEMORY_MAX	(1ULL << 30)
#define SOCKET_TYPE	0xf

static const int plain_calls[] = {
	SCMP_SYS(read), SCMP_SYS(write), SCMP_SYS(readv), SCMP_SYS(writev), SCMP_SYS(pread64),
	SCMP_SYS(pwrite64), SCMP_SYS(lseek), SCMP_SYS(close), SCMP_SYS(recvfrom), SCMP_SYS(sendto),
	SCMP_SYS(recvmsg), SCMP_SYS(sendmsg), SCMP_SYS(accept4), SCMP_SYS(shutdown),
	SCMP_SYS(getsockname), SCMP_SYS(getpeername), SCMP_SYS(getsockopt), SCMP_SYS(setsockopt),
	SCMP_SYS(poll), SCMP_SYS(ppoll), SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
	SCMP_SYS(epoll_pwait2), SCMP_SYS(epoll_ctl), SCMP_SYS(brk), SCMP_SYS(munmap),
	SCMP_SYS(mremap), SCMP_SYS(madvise), SCMP_SYS(futex), SCMP_SYS(getrandom), SCMP_SYS(getpid),
	SCMP_SYS(gettid), SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(time),
	SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall),
	SCMP_SYS(exit_group),
#ifdef __SANITIZE_ADDRESS__
	SCMP_SYS(sigaltstack),
#endif
};

int confine_descriptors(struct pb_error *err)
{
	int null = open("/dev/null", O_RDWR);

	if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
	    close_range(CHANNEL_FD + 1, ~0U, 0) || fcntl(CHANNEL_FD, F_SETFL, 0))
		return pb_fail_errno(err, "cannot close the proxy's other descriptors");
	return 0;
}

/* Where root may not raise a limit, the lower one stays. */
static int set_limit(int resource, rlim_t most)
{
	struct rlimit limit = { most, most };

	if (!setrlimit(resource, &limit))
		return 0;
	if (getrlimit(resource, &limit))
		return -1;
	limit.rlim_max = MIN(limit.rlim_max, most);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(resource, &limit);
}

static int set_limits(void)
{
#ifndef __SANITIZE_ADDRESS__
	/* The sanitizer's shadow is terabytes wide. */
	if (set_limit(RLIMIT_AS, MEMORY_MAX))
		return -1;
#endif
	return set_limit(RLIMIT_NOFILE, DESCRIPTORS_MAX) || set_limit(RLIMIT_CORE, 0) ||
	       set_limit(RLIMIT_FSIZE, PBOX_REQUEST_MAX) || set_limit(RLIMIT_NPROC, 0);
}

static int drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	for (int cap = 0; prctl(PR_CAPBSET_READ, cap, 0, 0, 0) >= 0; cap++) {
		if (prctl(PR_CAPBSET_DROP, cap, 0, 0, 0))
			return -1;
	}
	return setgroups(0, NULL) || setresgid(ID_OVERFLOW, ID_OVERFLOW, ID_OVERFLOW) ||
	       setresuid(ID_OVERFLOW, ID_OVERFLOW, ID_OVERFLOW) ||
	       syscall(SYS_capset, &header, none) || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
	return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

static int allow_socket(scmp_filter_ctx filter, int family, int type, int protocol)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3,
				SCMP_A0(SCMP_CMP_EQ, family),
				SCMP_A1(SCMP_CMP_MASKED_EQ, SOCKET_TYPE, type),
				SCMP_A2(SCMP_CMP_EQ, protocol));
}

/* The resolver's sockets exist already.  libcurl makes a UDP one to learn whether IPv6 works. */
static int allow_network(scmp_filter_ctx filter)
{
	return allow_socket(filter, AF_INET, SOCK_STREAM, IPPROTO_TCP) ?:
	       allow_socket(filter, AF_INET6, SOCK_STREAM, IPPROTO_TCP) ?:
	       allow_socket(filter, AF_INET6, SOCK_DGRAM, 0) ?:
	       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(connect), 0);
}

/* The later commands of fcntl() can signal other processes. */
static int allow_some_uses(scmp_filter_ctx filter)
{
	return allow_if(filter, SCMP_SYS(openat), SCMP_A2_32(SCMP_CMP_EQ, CONFINE_OPEN_FLAGS)) ?:
	       allow_if(filter, SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) ?:
	       allow_if(filter, SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)) ?:
	       allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_LE, F_SETFL)) ?:
	       allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONREAD)) ?:
	       allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCOUTQ));
}

/* This sets no_new_privs too.  Returns a negative errno. */
static int load_filter(bool network)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int ret;

	if (!filter)
		return -ENOMEM;
	ret = allow_some_uses(filter);
	for (size_t i = 0; !ret && i < ARRAY_SIZE(plain_calls); i++)
		ret = seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	if (!ret && network)
		ret = allow_network(filter);
	ret = ret ?: seccomp_load(filter);
	seccomp_release(filter);
	return ret;
}

int confine_proxy(int folder, bool network, struct pb_error *err)
{
	pid_t parent = getppid();
	int ret;

	/* A descriptor of any folder outside the root would lead out of it. */
	if (fchdir(folder) || chown(".", ID_OVERFLOW, ID_OVERFLOW) || chmod(".", 0700) ||
	    chroot(".") || close(folder))
		return pb_fail_errno(err, "cannot shut the proxy in its folder");
	if (set_limits())
		return pb_fail_errno(err, "cannot set the proxy's limits");
	/* A change of user clears the signal. */
	if (drop_privileges() || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0))
		return pb_fail_errno(err, "cannot drop the proxy's privileges");
	if (getppid() != parent)
		return pb_fail(err, ESRCH, "the proxy's Supervisor is gone");
	ret = load_filter(network);
	return ret ? pb_fail(err, -ret, "cannot filter the proxy's system calls: %s",
			     strerror(-ret)) : 0;
}
