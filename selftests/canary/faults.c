// SPDX-License-Identifier: GPL-2.0
/* Commits, as it loads, one fault for each of the debug kernel's checks. */
#include <linux/module.h>
#include <linux/slab.h>

static DEFINE_MUTEX(first);
static DEFINE_MUTEX(second);
static DEFINE_SPINLOCK(atomic);

static int width = 32;
static int sink;

static void use_after_free(void)
{
	int *block = kzalloc(sizeof(*block), GFP_KERNEL), *alias = block;

	if (!block)
		return;
	OPTIMIZER_HIDE_VAR(alias);
	kfree(block);
	WRITE_ONCE(sink, *alias);
}

static void lock_both(struct mutex *outer, struct mutex *inner)
{
	mutex_lock(outer);
	mutex_lock(inner);
	mutex_unlock(inner);
	mutex_unlock(outer);
}

/* Several, since a stale copy of one address would hide that block. */
static void leak(void)
{
	void *block;
	int i;

	for (i = 0; i < 16; i++) {
		block = kzalloc(200, GFP_KERNEL);
		OPTIMIZER_HIDE_VAR(block);
		barrier_data(block);
	}
}

static int __init faults_init(void)
{
	spin_lock(&atomic);
	might_sleep();
	spin_unlock(&atomic);

	lock_both(&first, &second);
	lock_both(&second, &first);
	WRITE_ONCE(sink, 1 << READ_ONCE(width));
	use_after_free();
	leak();
	return 0;
}
module_init(faults_init);

MODULE_DESCRIPTION("Planted faults");
MODULE_LICENSE("GPL");
