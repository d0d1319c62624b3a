// SPDX-License-Identifier: GPL-2.0
/* What busybox cannot do in the image of the Tier 2 tests. */
#include <linux/capability.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

static int put_credentials(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct caps[2];

	if (syscall(SYS_capget, &header, caps))
		return -1;
	return printf("uid %u euid %u caps %x\n", getuid(), geteuid(), caps[0].effective);
}

static int allow_chown(const char *path)
{
	struct vfs_cap_data caps = {
		.magic_etc = VFS_CAP_REVISION_2 | VFS_CAP_FLAGS_EFFECTIVE,
		.data[0].permitted = 1 << CAP_CHOWN,
	};

	return setxattr(path, "security.capability", &caps, sizeof(caps), 0);
}

static int bind_low_port(void)
{
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(80),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};

	return bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof(address)) ?:
	       puts("bound");
}

/* By the vDSO, and by the system call. */
static int put_nanoseconds(void)
{
	struct timespec fast, slow;

	if (clock_gettime(CLOCK_REALTIME, &fast) ||
	    syscall(SYS_clock_gettime, CLOCK_REALTIME, &slow))
		return -1;
	return printf("nanoseconds %ld %ld\n", fast.tv_nsec, slow.tv_nsec);
}

int main(int argc, char **argv)
{
	int ret;

	if (argc == 1)
		ret = put_credentials();
	else if (!strcmp(argv[1], "setcap"))
		ret = allow_chown(argv[2]);
	else if (!strcmp(argv[1], "bind"))
		ret = bind_low_port();
	else
		ret = put_nanoseconds();
	if (ret < 0)
		perror(argv[0]);
	return ret < 0;
}
