// SPDX-License-Identifier: GPL-2.0
/* The hook table, over ftrace.  No other file knows of ftrace. */
#include <linux/ftrace.h>
#include <linux/hash.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <asm/ibt.h>

#include "compat.h"
#include "current.h"
#include "hook.h"
#include "limits.h"
#include "sandbox.h"

#define SLOT_BITS	9
#define NR_SLOTS	BIT(SLOT_BITS)

static_assert(PBOX_HOOKS_MAX < NR_SLOTS);

/* By fentry site, with open addressing.  Written at load alone. */
static struct pbox_hook *slots[NR_SLOTS] __read_mostly;
static unsigned int nr_hooks;

static bool shortcuts = true;
module_param(shortcuts, bool, 0400);
MODULE_PARM_DESC(shortcuts, "Call the busiest hooks directly, which keeps BPF off their functions");

static __always_inline struct pbox_hook **slot_for(unsigned long site)
{
	unsigned int i = hash_long(site, SLOT_BITS);

	while (slots[i] && slots[i]->site != site)
		i = (i + 1) % NR_SLOTS;
	return &slots[i];
}

/*
 * Runs in place of a refused call.  What the callback passes on goes in a
 * register that the function does not read, so that another tracer of the same
 * function still sees its true arguments.
 */
static long refuse(long di, long si, long dx, long cx, long r8, long err)
{
	return err;
}

static const u8 argument_offsets[] = {
	offsetof(struct pt_regs, di), offsetof(struct pt_regs, si), offsetof(struct pt_regs, dx),
	offsetof(struct pt_regs, cx), offsetof(struct pt_regs, r8), offsetof(struct pt_regs, r9),
};

/* Acts on the @result of a check, which is not 0. */
static noinline notrace void redirect(const struct pbox_hook *hook, struct pbox_sandbox *sb,
				      struct pt_regs *regs, int result)
{
	if (result < 0) {
		regs->r9 = result;
		regs->ip = (unsigned long)refuse;
	} else if (result == PBOX_DIVERT && pbox_sandbox_tryget(sb)) {
		/* The reference pins the module while the wrapper sleeps. */
		*(struct pbox_sandbox **)((void *)regs + argument_offsets[hook->nargs]) = sb;
		regs->ip = (unsigned long)hook->wrapper;
	}
}

static __always_inline void run_hook(const struct pbox_hook *hook, struct pbox_sandbox *sb,
				     struct pt_regs *regs)
{
	int result;

	if ((hook->after_exec || hook->coarse) &&
	    ((hook->coarse && sb->real_clock) || !pbox_sandbox_entered(sb, current)))
		return;
	result = hook->check ? hook->check(sb, regs) : PBOX_DIVERT;
	if (result)
		redirect(hook, sb, regs, result);
}

/* The accessors differ even within a stable series; the x86-64 layout does not. */
static __always_inline struct pt_regs *saved_regs(struct ftrace_regs *fregs)
{
	return (struct pt_regs *)fregs;
}

static noinline notrace void run_for_task(unsigned long site, struct pt_regs *regs)
{
	struct pbox_sandbox *sb;

	preempt_disable_notrace();
	sb = pbox_current_sandbox();
	if (sb)
		run_hook(*slot_for(site), sb, regs);
	preempt_enable_notrace();
}

static notrace void on_task_call(unsigned long site, unsigned long caller,
				 struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	if (!pbox_known_outside() && in_task())
		run_for_task(site, saved_regs(fregs));
}

static notrace void on_any_call(unsigned long site, unsigned long caller,
				struct ftrace_ops *ops, struct ftrace_regs *fregs)
{
	preempt_disable_notrace();
	(*slot_for(site))->notify(saved_regs(fregs));
	preempt_enable_notrace();
}

/* PERMANENT: kernel.ftrace_enabled cannot turn these off, nor so the shortcuts. */
static struct ftrace_ops task_ops = {
	.func = on_task_call,
	.flags = FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT,
};

static struct ftrace_ops demand_ops = {
	.func = on_task_call,
	.flags = FTRACE_OPS_FL_IPMODIFY | FTRACE_OPS_FL_PERMANENT,
};

/* Guards the count, and whether demand_ops is registered. */
static DEFINE_MUTEX(demand_lock);
static unsigned int nr_demands;

static struct ftrace_ops notify_ops = {
	.func = on_any_call,
	.flags = FTRACE_OPS_FL_PERMANENT,
};

void pbox_hook_leave(struct pbox_sandbox **sb)
{
	pbox_sandbox_put(*sb);
}

PBOX_IMPORT(1, unsigned long, kallsyms_lookup_name, const char *, name)
PBOX_IMPORT(1, unsigned long, ftrace_location, unsigned long, ip)

/* A disabled kprobe can find any function, but takes a million instructions for each. */
int __init pbox_hooks_init(void)
{
	struct kprobe probe = {
		.symbol_name = "kallsyms_lookup_name",
		.flags = KPROBE_FLAG_DISABLED,
	};
	int err = register_kprobe(&probe);
	unsigned long locate = 0;

	if (!err) {
		pbox_bind_kallsyms_lookup_name(probe.addr);
		unregister_kprobe(&probe);
		locate = pbox_real(kallsyms_lookup_name)("ftrace_location");
	}
	if (!locate) {
		pr_err("cannot look up this kernel's functions: %pe\n", ERR_PTR(err ?: -ENOENT));
		return err ?: -ENOENT;
	}
	pbox_bind_ftrace_location((void *)locate);
	return 0;
}

static int add_hook(struct pbox_hook *hook)
{
	unsigned long start = pbox_real(kallsyms_lookup_name)(hook->name);
	struct pbox_hook **slot;

	/* A site further on is that of a weak function, which has lost its name. */
	hook->site = start ? pbox_real(ftrace_location)(start) : 0;
	if (!hook->site || hook->site > start + ENDBR_INSN_SIZE)
		return -ENOENT;

	if (hook->bind)
		hook->bind((void *)hook->site + MCOUNT_INSN_SIZE);
	if (!hook->check && !hook->wrapper && !hook->notify)
		return 0;

	slot = slot_for(hook->site);
	if (*slot)
		return -EEXIST;
	if (nr_hooks == PBOX_HOOKS_MAX)
		return -ENOSPC;
	*slot = hook;
	nr_hooks++;
	return 0;
}

int pbox_hooks_add(struct pbox_hook *hooks, unsigned int count)
{
	unsigned int i;
	int err = 0;

	for (i = 0; i < count && !err; i++) {
		err = add_hook(&hooks[i]);
		if (err)
			pr_err("cannot hook %s in this kernel: %pe\n", hooks[i].name, ERR_PTR(err));
	}
	return err;
}

static const struct ftrace_ops *ops_of(const struct pbox_hook *hook)
{
	if (hook->shortcut)
		return hook->shortcut;
	if (hook->on_demand)
		return &demand_ops;
	return hook->notify ? &notify_ops : &task_ops;
}

static int set_filter(struct ftrace_ops *ops)
{
	unsigned int i, count = 0;
	int err;

	for (i = 0; i < NR_SLOTS; i++) {
		if (!slots[i] || ops_of(slots[i]) != ops)
			continue;
		err = ftrace_set_filter_ip(ops, slots[i]->site, 0, 0);
		if (err) {
			pr_err("cannot hook %s in this kernel: %pe\n", slots[i]->name, ERR_PTR(err));
			return err;
		}
		count++;
	}

	/* With an empty filter, ftrace would call it for every function. */
	return WARN_ON(!count) ? -EINVAL : 0;
}

static int enable(struct ftrace_ops *ops)
{
	int err = register_ftrace_function(ops);

	if (err)
		pr_err("cannot attach the hooks: %pe; is ftrace off, or a live patch loaded?\n",
		       ERR_PTR(err));
	return err;
}

static void disable(struct ftrace_ops *ops)
{
	if (ops->flags & FTRACE_OPS_FL_ENABLED)
		unregister_ftrace_function(ops);
}

static void detach(struct ftrace_ops *ops)
{
	disable(ops);
	ftrace_free_filter(ops);
}

/* A function can have only one direct call, and a BPF program may have taken it. */
static void attach_shortcut(struct pbox_hook *hook)
{
	struct ftrace_ops *ops = kzalloc(sizeof(*ops), GFP_KERNEL);
	int err = -ENOMEM;

	if (ops)
		err = ftrace_set_filter_ip(ops, hook->site, 0, 0) ?:
		      pbox_register_direct(ops, (unsigned long)hook->stub);
	if (!err) {
		hook->shortcut = ops;
		return;
	}
	pr_info("%s gets the slower kind of hook: %pe\n", hook->name, ERR_PTR(err));
	/* ftrace may have listed it for a moment. */
	synchronize_rcu();
	if (ops)
		ftrace_free_filter(ops);
	kfree(ops);
}

static void detach_shortcut(struct pbox_hook *hook)
{
	WARN_ON(pbox_unregister_direct(hook->shortcut, (unsigned long)hook->stub));
	ftrace_free_filter(hook->shortcut);
	kfree(hook->shortcut);
}

int pbox_hooks_demand(void)
{
	int err;

	mutex_lock(&demand_lock);
	err = nr_demands ? 0 : enable(&demand_ops);
	if (!err)
		nr_demands++;
	mutex_unlock(&demand_lock);
	return err;
}

void pbox_hooks_end_demand(void)
{
	mutex_lock(&demand_lock);
	if (!--nr_demands)
		disable(&demand_ops);
	mutex_unlock(&demand_lock);
}

int pbox_hooks_attach(void)
{
	unsigned int i;
	int err;

	for (i = 0; shortcuts && i < NR_SLOTS; i++)
		if (slots[i] && slots[i]->stub)
			attach_shortcut(slots[i]);

	err = set_filter(&notify_ops) ?: set_filter(&task_ops) ?: set_filter(&demand_ops) ?:
	      enable(&notify_ops) ?: enable(&task_ops);
	if (err)
		pbox_hooks_detach();
	return err;
}

void pbox_hooks_detach(void)
{
	unsigned int i;

	for (i = 0; i < NR_SLOTS; i++)
		if (slots[i] && slots[i]->shortcut)
			detach_shortcut(slots[i]);

	/* The last sandboxes may not have been freed yet. */
	mutex_lock(&demand_lock);
	detach(&demand_ops);
	mutex_unlock(&demand_lock);
	detach(&task_ops);
	detach(&notify_ops);

	/* A task may still be on its way out of a wrapper, with no reference. */
	synchronize_rcu_tasks();
}
