// SPDX-License-Identifier: GPL-2.0
/* A sandbox's findings: counting them all, and reporting a bounded number. */
#include <linux/cred.h>
#include <linux/log2.h>
#include <linux/slab.h>

#include "../event.h"
#include "internal.h"

struct pbox_guard *pbox_guard_create(void)
{
	struct pbox_guard *guard = kzalloc(sizeof(*guard), GFP_KERNEL_ACCOUNT);

	if (guard)
		spin_lock_init(&guard->lock);
	return guard;
}

void pbox_guard_free(struct pbox_guard *guard)
{
	kfree(guard);
}

static bool is_probing(enum pbox_guard_kind kind)
{
	switch (kind) {
	case PBOX_GUARD_CPUINFO:
	case PBOX_GUARD_HARDWARE:
	case PBOX_GUARD_WALK:
	case PBOX_GUARD_PBOX:
	case PBOX_GUARD_MEMORY_READ:
		return true;
	default:
		return false;
	}
}

/* Probing tells of the SUT.  A Harness has reason to look at the machine that it runs on. */
static bool counts(enum pbox_role_id role, enum pbox_guard_kind kind)
{
	return role != PBOX_ROLE_HARNESS || !is_probing(kind);
}

u64 pbox_guard_count(const struct pbox_sandbox *sb, enum pbox_guard_kind kind)
{
	enum pbox_role_id role;
	u64 count = 0;

	for (role = 0; role < __PBOX_ROLE_COUNT; role++)
		if (counts(role, kind))
			count += atomic64_read(&sb->roles.guards[role]->counts[kind]);
	return count;
}

static int put_path(struct sk_buff *skb, const char *path)
{
	return pbox_put_text(skb, PBOX_A_PATH, path, PBOX_GUARD_PATH_MAX) ||
	       (strlen(path) > PBOX_GUARD_PATH_MAX && nla_put_flag(skb, PBOX_A_TRUNCATED));
}

void pbox_guard_report(struct pbox_sandbox *sb, enum pbox_guard_kind kind, const char *path,
		       pid_t target)
{
	enum pbox_role_id role = pbox_current_role(sb);
	u64 count = atomic64_inc_return(&sb->roles.guards[role]->counts[kind]);
	bool probing = is_probing(kind);
	struct sk_buff *skb;

	if (counts(role, kind))
		pbox_count(sb, probing ? PBOX_COUNTER_PROBING : PBOX_COUNTER_TAMPERING, 1);
	if (count > PBOX_GUARD_EVENTS_MAX && !is_power_of_2(count))
		return;

	skb = pbox_event_new(sb, probing ? PBOX_EVENT_PROBING : PBOX_EVENT_TAMPERING,
			     6 * nla_total_size(sizeof(u32)) + nla_total_size_64bit(sizeof(u64)) +
			     nla_total_size(TASK_COMM_LEN) + nla_total_size(PBOX_GUARD_PATH_MAX + 1),
			     GFP_ATOMIC);
	if (skb)
		pbox_event_send(sb, skb,
				nla_put_u8(skb, PBOX_A_GUARD_KIND, kind) ||
				nla_put_u64_64bit(skb, PBOX_A_COUNT, count, PBOX_A_PAD) ||
				nla_put_u32(skb, PBOX_A_PID, task_tgid_nr(current)) ||
				pbox_put_role(skb, role) ||
				nla_put_u32(skb, PBOX_A_UID, from_kuid(&init_user_ns, current_uid())) ||
				pbox_put_text(skb, PBOX_A_COMM, current->comm, TASK_COMM_LEN - 1) ||
				(path && put_path(skb, path)) ||
				(target && nla_put_u32(skb, PBOX_A_TARGET, target)));
}

int __init pbox_guard_init(void)
{
	return pbox_guard_calls_init() ?: pbox_guard_family_init() ?: pbox_guard_paths_init() ?:
	       pbox_guard_probe_init() ?: pbox_guard_tasks_init();
}
