// SPDX-License-Identifier: GPL-2.0
/* The files of /proc that would name the module, or how the host was started. */
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/utsname.h>

#include "../hook.h"
#include "../sandbox.h"
#include "appearance.h"

/**
 * struct filter - a file that is shown without the records that name the module
 * @name: in the top folder of proc
 * @show: the kernel's, or NULL until the first open has filled in the rest
 * @seq_ops: the kernel's, but for show()
 * @file_ops: the kernel's, but for the owner: an open file pins the module
 *
 * The kernel's show() functions share their names with others, so they cannot be hooked.
 */
struct filter {
	const char *name;
	int (*show)(struct seq_file *m, void *record);
	struct seq_operations seq_ops;
	struct file_operations file_ops;
};

static struct filter filters[] = { { "modules" }, { "kallsyms" } };

/* Guards the filling in. */
static DEFINE_MUTEX(filters_lock);

static bool is_top_file(const struct file *file, const char *name)
{
	const struct dentry *dentry = file_dentry(file);

	return IS_ROOT(dentry->d_parent) && !strcmp(dentry->d_name.name, name);
}

static struct filter *filter_of(const struct file *file)
{
	struct filter *filter;

	for (filter = filters; filter < filters + ARRAY_SIZE(filters); filter++)
		if (is_top_file(file, filter->name))
			return filter;
	return NULL;
}

static int show_filtered(struct seq_file *m, void *record)
{
	size_t start = m->count;
	int err = container_of(m->op, struct filter, seq_ops)->show(m, record);

	if (err || seq_has_overflowed(m))
		return err;
	return strnstr(m->buf + start, KBUILD_MODNAME, m->count - start) ? SEQ_SKIP : 0;
}

/* vmallocinfo names whoever holds memory, and some kernels show it all as one record. */
PBOX_CHECK(2, int, proc_reg_open, struct inode *, inode, struct file *, file)
{
	if (is_top_file(file, "vmallocinfo"))
		return -EACCES;
	return filter_of(file) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, int, proc_reg_open, struct inode *, inode, struct file *, file)
{
	struct filter *filter = filter_of(file);
	int err = pbox_real(proc_reg_open)(inode, file);
	struct seq_file *m = file->private_data;

	if (err)
		return err;

	mutex_lock(&filters_lock);
	if (!filter->show) {
		filter->show = m->op->show;
		filter->seq_ops = *m->op;
		filter->seq_ops.show = show_filtered;
		filter->file_ops = *file->f_op;
		filter->file_ops.owner = THIS_MODULE;
	}
	mutex_unlock(&filters_lock);

	m->op = &filter->seq_ops;
	__module_get(THIS_MODULE);
	replace_fops(file, &filter->file_ops);
	return 0;
}

/* The host's would name its own root, where the mount table has another. */
PBOX_WRAP(2, int, cmdline_proc_show, struct seq_file *, m, void *, unused)
{
	seq_printf(m, "BOOT_IMAGE=/boot/vmlinuz-%s root=" PBOX_VOLUMES "root ro quiet\n",
		   init_utsname()->release);
	return 0;
}

/* Any poll() with a time-out waits in a wrapper, and ps shows where.  0 is for "not known". */
PBOX_WRAP(4, int, proc_pid_wchan, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	int err = pbox_real(proc_pid_wchan)(m, ns, pid, task);

	if (strnstr(m->buf, KBUILD_MODNAME, m->count)) {
		m->count = 0;
		seq_putc(m, '0');
	}
	return err;
}

/* This is the answer without CAP_SYS_ADMIN. */
PBOX_CHECK(4, int, proc_pid_stack, struct seq_file *, m, struct pid_namespace *, ns,
	   struct pid *, pid, struct task_struct *, task)
{
	return -EACCES;
}

static struct pbox_hook hooks[] = {
	PBOX_FILTERED(proc_reg_open, .after_exec = true),
	PBOX_WRAPPED(cmdline_proc_show, .after_exec = true),
	PBOX_WRAPPED(proc_pid_wchan, .after_exec = true),
	PBOX_CHECKED(proc_pid_stack, .after_exec = true),
};

int __init pbox_lists_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
