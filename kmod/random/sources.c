// SPDX-License-Identifier: GPL-2.0
/* The places where a program gets random bytes from the kernel. */
#include <linux/auxvec.h>
#include <linux/binfmts.h>
#include <linux/sysctl.h>
#include <linux/uio.h>
#include <linux/uuid.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

#define AT_RANDOM_SIZE	16

int pbox_if_seeded(struct pbox_sandbox *sb, const struct pt_regs *regs)
{
	return sb->random ? PBOX_DIVERT : 0;
}

/*
 * getrandom() in each ABI, and every way of reading the two devices.  The
 * sandbox's vDSO has no getrandom(), and the kernel's cannot be mapped.
 */
PBOX_WRAP(1, ssize_t, get_random_bytes_user, struct iov_iter *, iter)
{
	struct pbox_stream *stream = pbox_current_stream(sb);

	return stream ? pbox_stream_read(stream, iter) : -EIO;
}

/* Version 4, as the kernel's are. */
static int show_uuid(struct pbox_key key, void *buf, size_t *size, loff_t *pos)
{
	char text[UUID_STRING_LEN + 1];
	struct ctl_table table = { .data = text, .maxlen = UUID_STRING_LEN };

	key.bytes[6] = (key.bytes[6] & 0x0f) | 0x40;
	key.bytes[8] = (key.bytes[8] & 0x3f) | 0x80;
	snprintf(text, sizeof(text), "%pU", key.bytes);
	return proc_dostring(&table, 0, buf, size, pos);
}

/* Of /proc/sys/kernel/random/uuid and boot_id, the second has data. */
PBOX_WRAP(5, int, proc_do_uuid, const struct ctl_table *, table, int, write, void *, buf,
	  size_t *, size, loff_t *, pos)
{
	struct pbox_stream *stream = pbox_current_stream(sb);
	u64 number;

	if (write)
		return -EPERM;
	if (table->data)
		return show_uuid(pbox_key_derive(&sb->random->seed, "boot_id", 0), buf, size, pos);
	if (!stream)
		return -EIO;

	/* Only a read from the start begins one, so it may be read in pieces of any size. */
	number = atomic64_add_return(!*pos, &stream->uuids);
	return show_uuid(pbox_key_derive(&stream->key, "uuid", number), buf, size, pos);
}

/* The saved vector is in the program's own word size, and ends with AT_NULL. */
static unsigned long auxv_word(unsigned int i)
{
	const void *auxv = current->mm->saved_auxv;

	return test_thread_flag(TIF_ADDR32) ? ((const u32 *)auxv)[i] : ((const u64 *)auxv)[i];
}

static int replace_at_random(const struct pbox_stream *stream)
{
	struct pbox_key key = pbox_key_derive(&stream->key, "auxv", 0);
	unsigned int i = 0;

	while (auxv_word(i) != AT_NULL && auxv_word(i) != AT_RANDOM)
		i += 2;
	if (auxv_word(i) != AT_RANDOM)
		return -ENOENT;
	return copy_to_user((void __user *)auxv_word(i + 1), key.bytes, AT_RANDOM_SIZE) ? -EFAULT : 0;
}

/* The last step of an exec.  A program that would start with the host's bytes does not start. */
PBOX_WRAP(1, void, finalize_exec, struct linux_binprm *, bprm)
{
	const struct pbox_stream *stream = pbox_current_stream(sb);

	pbox_real(finalize_exec)(bprm);
	if (!stream || replace_at_random(stream))
		send_sig(SIGKILL, current, 1);
}

static struct pbox_hook hooks[] = {
	PBOX_SEEDED(get_random_bytes_user),
	PBOX_SEEDED(proc_do_uuid),
	PBOX_SEEDED(finalize_exec),
};

int __init pbox_random_init(void)
{
	return pbox_lineage_init() ?: pbox_layout_init() ?: pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
