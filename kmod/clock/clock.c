// SPDX-License-Identifier: GPL-2.0
/* A sandbox's time namespace. */
#include <linux/proc_ns.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>

#include "../hook.h"
#include "../sandbox.h"

struct pbox_clock {
	struct time_namespace *ns;
	u64 resolution;
};

PBOX_IMPORT(3, struct time_namespace *, copy_time_ns, unsigned long, flags,
	    struct user_namespace *, user_ns, struct time_namespace *, old)

struct pbox_clock *pbox_clock_create(const struct pbox_clock_config *config)
{
	struct pbox_clock *clock = kzalloc(sizeof(*clock), GFP_KERNEL);
	struct time_namespace *ns;

	if (!clock)
		return ERR_PTR(-ENOMEM);
	ns = pbox_real(copy_time_ns)(CLONE_NEWTIME, &init_user_ns, current->nsproxy->time_ns);
	if (IS_ERR(ns)) {
		kfree(clock);
		return ERR_CAST(ns);
	}
	clock->ns = ns;
	clock->resolution = config->resolution;
	return clock;
}

void pbox_clock_free(struct pbox_clock *clock)
{
	if (clock)
		clock->ns->ns.ops->put(&clock->ns->ns);
	kfree(clock);
}

struct time_namespace *pbox_clock_namespace(const struct pbox_clock *clock)
{
	return clock->ns;
}

u64 pbox_clock_resolution(const struct pbox_clock *clock)
{
	return clock->resolution;
}

s64 pbox_clock_offset(const struct pbox_clock *clock)
{
	return 0;
}

static struct pbox_hook clock_hooks[] = {
	PBOX_IMPORTED(copy_time_ns),
};

int __init pbox_clock_init(void)
{
	return pbox_hooks_add(clock_hooks, ARRAY_SIZE(clock_hooks));
}

void pbox_clock_exit(void)
{
}
