// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "box.h"
#include "knob.h"
#include "module.h"

int module_load(void)
{
	const char *path = getenv("PBOX_KO");
	__autoclose int fd = -1;

	if (!path)
		return box_sh(NULL, "modprobe pbox") ? -EIO : 0;
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 || syscall(SYS_finit_module, fd, "", 0) ? -errno : 0;
}

int module_unload(void)
{
	return syscall(SYS_delete_module, "pbox", O_NONBLOCK) ? -errno : 0;
}

bool module_is_idle(void)
{
	char count[16];

	return !knob_read("/sys/module/pbox/refcnt", count, sizeof(count)) && !strcmp(count, "0\n");
}
