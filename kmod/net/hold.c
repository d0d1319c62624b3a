// SPDX-License-Identifier: GPL-2.0
/* The queue of holds: their ids, limits, deadlines and states. */
#include <linux/delay.h>
#include <linux/file.h>
#include <linux/jhash.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/xarray.h>

#include "../hook.h"
#include "../limits.h"
#include "hold.h"
#include "message.h"

/*
 * Ids start at the number of steps from 2025 to the load, and never pass the
 * number of steps so far.  So the next load starts above them all.
 */
#define ID_EPOCH_NS	(1735689600ULL * NSEC_PER_SEC)
#define ID_STEP_US	100
#define ID_STEP_NS	(ID_STEP_US * NSEC_PER_USEC)

static u64 base_id __ro_after_init;
static u64 load_time __ro_after_init;
static atomic64_t ids_used;

/* Every waiting hold, by its id less base_id. */
static DEFINE_XARRAY_FLAGS(waiting, XA_FLAGS_ACCOUNT);

static const struct pbox_decision expired = { .outcome = PBOX_OUTCOME_EXPIRED };
static const struct pbox_decision cancelled = { .outcome = PBOX_OUTCOME_CANCELLED };

static const enum pbox_counter outcome_counters[] = {
	[PBOX_OUTCOME_APPROVED] = PBOX_COUNTER_APPROVED,
	[PBOX_OUTCOME_REJECTED] = PBOX_COUNTER_REJECTED,
	[PBOX_OUTCOME_EXPIRED] = PBOX_COUNTER_EXPIRED,
	[PBOX_OUTCOME_CANCELLED] = PBOX_COUNTER_CANCELLED,
};

PBOX_IMPORT(1, struct file *, get_task_exe_file, struct task_struct *, task)

static struct pbox_hook imports[] = {
	PBOX_IMPORTED(get_task_exe_file),
};

int pbox_origin_current(const struct pbox_sandbox *sb, struct pbox_origin *origin)
{
	const char *path = "";
	struct file *exe;
	char *buf;

	buf = kmalloc(PBOX_PATH_SIZE, GFP_KERNEL);
	if (!buf)
		return -ENOMEM;
	exe = pbox_real(get_task_exe_file)(current);
	if (exe) {
		path = file_path(exe, buf, PBOX_PATH_SIZE);
		fput(exe);
	}
	origin->pid = task_tgid_nr(current);
	origin->role = pbox_current_role(sb);
	origin->exe = kstrdup(IS_ERR(path) ? "" : path, GFP_KERNEL_ACCOUNT);
	kfree(buf);
	return origin->exe ? 0 : -ENOMEM;
}

static u32 bytes_in_memory(const struct pbox_hold *hold)
{
	return hold->kind == PBOX_HOLD_REQUEST ? 0 : hold->length;
}

void pbox_hold_put(struct pbox_hold *hold)
{
	struct pbox_net *net = hold->net;

	if (!refcount_dec_and_test(&hold->refs))
		return;
	atomic_dec(&net->nr_holds);
	atomic_sub(bytes_in_memory(hold), &net->nr_bytes);
	if (hold->request)
		fput(hold->request->file);
	kvfree(hold->payload);
	kfree(hold->origin.exe);
	kfree(hold);
	pbox_sandbox_put(net->sb);
}

struct pbox_hold *pbox_hold_alloc(struct pbox_net *net, enum pbox_hold_kind kind,
				  const struct pbox_dest *dest, u32 length, size_t private)
{
	unsigned int nr_holds, nr_bytes;
	struct pbox_hold *hold;

	hold = kzalloc(struct_size(hold, private, private), GFP_KERNEL_ACCOUNT);
	if (!hold)
		return ERR_PTR(-ENOMEM);
	pbox_sandbox_get(net->sb);
	refcount_set(&hold->refs, 1);
	hold->net = net;
	hold->kind = kind;
	hold->dest = *dest;
	hold->length = length;

	nr_holds = atomic_inc_return(&net->nr_holds);
	nr_bytes = atomic_add_return(bytes_in_memory(hold), &net->nr_bytes);
	if (nr_holds <= PBOX_HOLDS_MAX && nr_bytes <= PBOX_HOLD_BYTES_MAX)
		return hold;
	pbox_count(net->sb, PBOX_COUNTER_QUEUE_FULL, 1);
	pbox_hold_put(hold);
	return ERR_PTR(-ENOBUFS);
}

struct pbox_hold *pbox_hold_new(struct pbox_net *net, enum pbox_hold_kind kind,
				const struct pbox_dest *dest, u32 length, size_t private)
{
	struct pbox_hold *hold = pbox_hold_alloc(net, kind, dest, length, private);

	if (IS_ERR(hold))
		return hold;
	hold->payload = kvmalloc(length, GFP_KERNEL_ACCOUNT);
	if (hold->payload && !pbox_origin_current(net->sb, &hold->origin))
		return hold;
	pbox_hold_put(hold);
	return ERR_PTR(-ENOMEM);
}

/* A sandbox that makes its destinations collide only slows the verdicts on itself. */
static struct list_head *bucket_of(struct pbox_net *net, const struct pbox_dest *dest)
{
	return &net->by_dest[jhash(dest, sizeof(*dest), 0) % ARRAY_SIZE(net->by_dest)];
}

/* The one place where a hold changes state: into the queue or, by @decision, out of it. */
static void advance(struct pbox_hold *hold, const struct pbox_decision *decision)
{
	enum pbox_hold_state state = decision ? PBOX_HOLD_SETTLED : PBOX_HOLD_WAITING;
	struct pbox_net *net = hold->net;
	s64 sign = decision ? -1 : 1;

	lockdep_assert_held(&net->lock);
	pbox_count(net->sb, PBOX_COUNTER_HOLDS_WAITING, sign);
	pbox_count(net->sb, PBOX_COUNTER_BYTES_WAITING, sign * hold->length);
	if (decision) {
		hold->outcome = decision->outcome;
		xa_erase(&waiting, hold->id - base_id);
		list_del(&hold->queue_node);
		list_del(&hold->sender_node);
		list_del(&hold->dest_node);
		pbox_count(net->sb, outcome_counters[hold->outcome], 1);
		pbox_report_settled(hold, decision);
	} else {
		list_add_tail(&hold->queue_node, &net->holds);
		list_add_tail(&hold->sender_node, &hold->sender->waiting);
		list_add_tail(&hold->dest_node, bucket_of(net, &hold->dest));
		pbox_count(net->sb, PBOX_COUNTER_HOLDS, 1);
		pbox_report_held(hold);
	}
	/* Pairs with the acquire in pbox_hold_settled(). */
	smp_store_release(&hold->state, state);
}

void pbox_hold_settle(struct pbox_hold *hold, const struct pbox_decision *decision)
{
	if (hold->state != PBOX_HOLD_WAITING)
		return;
	advance(hold, decision);
	if (hold->sender->settled)
		hold->sender->settled(hold->sender, hold);
	pbox_hold_put(hold);
}

void pbox_hold_reconsider(struct pbox_hold *hold)
{
	const struct pbox_rule *rule;
	struct pbox_decision decision;

	if (hold->request)
		rule = pbox_rules_decide_request(&hold->net->rules, &hold->request->target);
	else
		rule = pbox_rules_decide(&hold->net->rules, &hold->sender->verdicts, &hold->dest);
	/* An address that no rule opposes any more has yet to be approved by anyone. */
	if (!rule || (hold->request && !rule->id))
		return;
	decision.outcome = rule->action == PBOX_ACTION_ALLOW ? PBOX_OUTCOME_APPROVED :
							       PBOX_OUTCOME_REJECTED;
	decision.scope = rule->id ? PBOX_SCOPE_DESTINATION : PBOX_SCOPE_FLOW;
	decision.rule_id = rule->id;
	decision.by = &rule->by;
	pbox_hold_settle(hold, &decision);
}

void pbox_holds_reconsider(struct pbox_net *net, const struct pbox_dest *dest)
{
	struct pbox_hold *hold, *next;

	list_for_each_entry_safe(hold, next, bucket_of(net, dest), dest_node) {
		if (!pbox_dest_equal(&hold->dest, dest))
			continue;
		pbox_hold_reconsider(hold);
		cond_resched();
	}
}

void pbox_holds_expire(struct pbox_net *net)
{
	struct pbox_hold *hold, *next;
	u64 now = ktime_get_ns();

	list_for_each_entry_safe(hold, next, &net->holds, queue_node) {
		if (hold->expires > now) {
			unsigned long left = nsecs_to_jiffies(hold->expires - now);

			/* A timer may be an eighth late, so approach the deadline in steps. */
			queue_delayed_work(net->wq, &net->expiry, left - left / 8 + 1);
			return;
		}
		pbox_hold_settle(hold, &expired);
	}
}

static void expiry_work(struct work_struct *work)
{
	struct pbox_net *net = container_of(work, struct pbox_net, expiry.work);

	mutex_lock(&net->lock);
	pbox_holds_expire(net);
	mutex_unlock(&net->lock);
}

static u64 next_id(void)
{
	u64 n = atomic64_inc_return(&ids_used);

	while (ktime_get_boottime_ns() - load_time < n * ID_STEP_NS)
		usleep_range(ID_STEP_US, 2 * ID_STEP_US);
	return base_id + n;
}

/* Looking under the lock lets one payload at a time past the mark, however many tasks wait. */
static int lock_without_backlog(struct pbox_net *net)
{
	int err;

	for (;;) {
		mutex_lock(&net->lock);
		if (!pbox_event_backlog(net->sb))
			return 0;
		mutex_unlock(&net->lock);

		err = pbox_event_throttle(net->sb);
		if (err)
			return err;
		/* The call starts again after the thaw. */
		if (pbox_freeze_pending())
			return -ERESTARTSYS;
	}
}

int pbox_hold_enqueue(struct pbox_hold *hold, struct pbox_sender *sender)
{
	struct pbox_net *net = hold->net;
	int err;

	hold->sender = sender;
	hold->id = next_id();
	hold->time = ktime_get_real_ns();
	hold->expires = ktime_get_ns() + net->config.hold_timeout;
	err = xa_insert(&waiting, hold->id - base_id, hold, GFP_KERNEL);
	if (err)
		return err;
	refcount_inc(&hold->refs);
	advance(hold, NULL);
	/* A rule may have come since the sender looked, and the timeout may be 0. */
	pbox_hold_reconsider(hold);
	pbox_holds_expire(net);
	return 0;
}

int pbox_hold_submit(struct pbox_hold *hold, struct pbox_sender *sender)
{
	struct pbox_net *net = hold->net;
	int err = lock_without_backlog(net);

	if (err)
		return err;
	err = net->stopped ? pbox_deny_send(net->sb) : pbox_hold_enqueue(hold, sender);
	mutex_unlock(&net->lock);
	return err;
}

bool pbox_hold_cancel(struct pbox_hold *hold)
{
	bool waited;

	mutex_lock(&hold->net->lock);
	waited = hold->state == PBOX_HOLD_WAITING;
	pbox_hold_settle(hold, &cancelled);
	mutex_unlock(&hold->net->lock);
	return waited;
}

void pbox_holds_cancel(struct pbox_net *net)
{
	struct pbox_hold *hold, *next;

	list_for_each_entry_safe(hold, next, &net->holds, queue_node)
		pbox_hold_settle(hold, &cancelled);
}

struct pbox_hold *pbox_hold_find(u64 id)
{
	struct pbox_hold *hold;

	if (id <= base_id)
		return NULL;
	xa_lock(&waiting);
	hold = xa_load(&waiting, id - base_id);
	if (hold)
		refcount_inc(&hold->refs);
	xa_unlock(&waiting);
	return hold;
}

struct pbox_hold *pbox_hold_next(const struct pbox_net *net, u64 id)
{
	unsigned long index = max(id, base_id) - base_id;
	struct pbox_hold *hold;
	bool found;

	for (;; index++) {
		xa_lock(&waiting);
		hold = xa_find(&waiting, &index, ULONG_MAX, XA_PRESENT);
		found = hold && (!net || hold->net == net);
		if (found)
			refcount_inc(&hold->refs);
		xa_unlock(&waiting);
		if (found || !hold)
			return hold;
		cond_resched();
	}
}

void pbox_holds_create(struct pbox_net *net)
{
	size_t i;

	INIT_LIST_HEAD(&net->holds);
	for (i = 0; i < ARRAY_SIZE(net->by_dest); i++)
		INIT_LIST_HEAD(&net->by_dest[i]);
	INIT_LIST_HEAD(&net->proxy.waiting);
	pbox_rules_init(&net->proxy.verdicts);
	INIT_DELAYED_WORK(&net->expiry, expiry_work);
}

int __init pbox_holds_init(void)
{
	base_id = (max(ktime_get_real_ns(), ID_EPOCH_NS) - ID_EPOCH_NS) / ID_STEP_NS;
	load_time = ktime_get_boottime_ns();
	return pbox_hooks_add(imports, ARRAY_SIZE(imports));
}
