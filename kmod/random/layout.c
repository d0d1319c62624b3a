// SPDX-License-Identifier: GPL-2.0
/*
 * Where a program's parts lie.  Addresses end up in what programs take for random:
 * OpenSSL stirs one into its generator, and hash tables are ordered by them.  What
 * the kernel would have moved at random is moved by the program's key instead.
 */
#include <linux/elf-randomize.h>
#include <linux/elf.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <asm/exec.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* In bytes.  They are the least that the kernel uses, so they fit whatever its settings. */
#define MMAP_RANGE	(BIT(CONFIG_ARCH_MMAP_RND_BITS_MIN) * PAGE_SIZE)
#define MMAP32_RANGE	(BIT(8) * PAGE_SIZE)
#define STACK_RANGE	((STACK_RND_MASK + 1UL) * PAGE_SIZE)
#define FRAME_RANGE	SZ_8K
#define HEAP_RANGE	SZ_32M

/* A task with no stream has been killed, and never runs its program. */
static unsigned long bytes_for(const struct pbox_sandbox *sb, const char *label, unsigned long range)
{
	const struct pbox_stream *stream = pbox_current_stream(sb);
	struct pbox_key key;
	u64 number;

	if (!stream || !(current->flags & PF_RANDOMIZE))
		return 0;
	key = pbox_key_derive(&stream->key, label, 0);
	memcpy(&number, key.bytes, sizeof(number));
	return number % range;
}

static unsigned long pages_for(const struct pbox_sandbox *sb, const char *label,
			       unsigned long range)
{
	return bytes_for(sb, label, range) & PAGE_MASK;
}

/*
 * The kernel has moved the upward layout's base from @floor by its own random
 * amount.  The base in use is that one, or one that it has moved down by as much.
 */
static void rebase(unsigned long *base, unsigned long *upward, unsigned long floor,
		   unsigned long amount)
{
	*base = *base == *upward ? floor + amount : *base + (*upward - floor) - amount;
	*upward = floor + amount;
}

void pbox_layout_rebase(const struct pbox_sandbox *sb)
{
	struct mm_struct *mm = current->mm;

	rebase(&mm->mmap_base, &mm->mmap_legacy_base, __TASK_UNMAPPED_BASE(DEFAULT_MAP_WINDOW),
	       pages_for(sb, "mmap", MMAP_RANGE));
#ifdef CONFIG_HAVE_ARCH_COMPAT_MMAP_BASES
	rebase(&mm->mmap_compat_base, &mm->mmap_compat_legacy_base,
	       __TASK_UNMAPPED_BASE(IA32_PAGE_OFFSET), pages_for(sb, "mmap32", MMAP32_RANGE));
#endif
}

/* For a position-independent program.  PBOX_WRAP() needs an argument, and this has none. */
static unsigned long wrap_arch_mmap_rnd(struct pbox_sandbox *given)
{
	struct pbox_sandbox *sb __cleanup(pbox_hook_leave) = given;

	return pages_for(sb, "program", mmap_is_ia32() ? MMAP32_RANGE : MMAP_RANGE);
}

PBOX_WRAP(1, unsigned long, randomize_stack_top, unsigned long, top)
{
	return PAGE_ALIGN(top) - pages_for(sb, "stack", STACK_RANGE);
}

PBOX_WRAP(1, unsigned long, arch_align_stack, unsigned long, sp)
{
	return round_down(sp - bytes_for(sb, "frame", FRAME_RANGE), 16);
}

PBOX_WRAP(1, unsigned long, arch_randomize_brk, struct mm_struct *, mm)
{
	return PAGE_ALIGN(mm->brk) + pages_for(sb, "heap", HEAP_RANGE);
}

static struct pbox_hook hooks[] = {
	{ .name = "arch_mmap_rnd", .wrapper = wrap_arch_mmap_rnd, .check = pbox_if_seeded,
	  .after_exec = true },
	PBOX_SEEDED(randomize_stack_top),
	PBOX_SEEDED(arch_align_stack),
	PBOX_SEEDED(arch_randomize_brk),
};

int __init pbox_layout_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
