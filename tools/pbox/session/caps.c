// SPDX-License-Identifier: GPL-2.0
#include <strings.h>

#include "session/alloc.h"
#include "session/caps.h"

#define PREFIX		"CAP_"
#define NAME(name)	\
	[CAP_##name] = PREFIX #name

/* These act only on what is in the sandbox's own namespaces and cgroup. */
#define CAPS_CONTAINED	(CAPS_DEFAULT | CAP_BIT(IPC_LOCK) | CAP_BIT(IPC_OWNER) | \
			 CAP_BIT(LEASE) | CAP_BIT(NET_BROADCAST))

static const char *const names[] = {
	NAME(CHOWN), NAME(DAC_OVERRIDE), NAME(DAC_READ_SEARCH), NAME(FOWNER), NAME(FSETID),
	NAME(KILL), NAME(SETGID), NAME(SETUID), NAME(SETPCAP), NAME(LINUX_IMMUTABLE),
	NAME(NET_BIND_SERVICE), NAME(NET_BROADCAST), NAME(NET_ADMIN), NAME(NET_RAW),
	NAME(IPC_LOCK), NAME(IPC_OWNER), NAME(SYS_MODULE), NAME(SYS_RAWIO), NAME(SYS_CHROOT),
	NAME(SYS_PTRACE), NAME(SYS_PACCT), NAME(SYS_ADMIN), NAME(SYS_BOOT), NAME(SYS_NICE),
	NAME(SYS_RESOURCE), NAME(SYS_TIME), NAME(SYS_TTY_CONFIG), NAME(MKNOD), NAME(LEASE),
	NAME(AUDIT_WRITE), NAME(AUDIT_CONTROL), NAME(SETFCAP), NAME(MAC_OVERRIDE), NAME(MAC_ADMIN),
	NAME(SYSLOG), NAME(WAKE_ALARM), NAME(BLOCK_SUSPEND), NAME(AUDIT_READ), NAME(PERFMON),
	NAME(BPF), NAME(CHECKPOINT_RESTORE),
};

int caps_add(uint64_t *caps, const char *name, struct pb_error *err)
{
	size_t skip = strncasecmp(name, PREFIX, sizeof(PREFIX) - 1) ? sizeof(PREFIX) - 1 : 0;
	uint64_t found = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!strcasecmp(name, names[i] + skip) || !strcasecmp(name, "ALL"))
			found |= 1ULL << i;
	}
	*caps |= found;
	return found ? 0 : pb_fail_usage(err, "'%s' is not a capability; see 'man capabilities'",
					 name);
}

json_t *caps_to_json(uint64_t caps)
{
	json_t *list = must(json_array());

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (caps & 1ULL << i)
			xjson_append(list, json_string(names[i]));
	}
	return list;
}

const char *caps_uncontained(uint64_t caps)
{
	caps &= ~CAPS_CONTAINED;
	return caps ? names[__builtin_ctzll(caps)] : NULL;
}
