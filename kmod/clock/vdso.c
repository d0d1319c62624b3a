// SPDX-License-Identifier: GPL-2.0
/* Gives each program of a sandbox the sandbox's vDSO, and never the kernel's. */
#include <linux/binfmts.h>
#include <linux/elf.h>
#include <linux/kmemleak.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <asm/vdso.h>

#include "../compat.h"
#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"
#include "vdso/image.h"

/* The pages of a process, from the lowest. */
enum { LAST_READING_PAGE, TICK_PAGE, TEXT_PAGE, NR_PAGES };

/**
 * struct descriptors - what an address space with our vDSO points to
 * @tick: names the tick page's mapping
 * @text: names the text's
 * @no_pages: the pages are inserted at once, so a fault finds none
 * @image: all zero; the kernel looks here for the vDSO's exception table
 * @tick_name: for @tick
 * @text_name: for @text
 *
 * An address space can outlive its sandbox and the module, and nothing tells us
 * when it ends.  So this points to nothing in the module, and once it has been
 * used it is never freed.  The pages are kept by their mappings.
 */
struct descriptors {
	struct vm_special_mapping tick;
	struct vm_special_mapping text;
	struct page *no_pages[1];
	struct vdso_image image;
	char tick_name[sizeof("[vvar]")];
	char text_name[sizeof("[vdso]")];
};

static struct descriptors *descriptors;
static bool descriptors_used;
static struct page *text_page;

PBOX_IMPORT(5, struct vm_area_struct *, _install_special_mapping, struct mm_struct *, mm,
	    unsigned long, addr, unsigned long, len, unsigned long, flags,
	    const struct vm_special_mapping *, spec)

/* Without VM_MAYWRITE, neither mprotect() nor a debugger can write or copy the page. */
static int map_page(unsigned long addr, struct page *page, unsigned long flags,
		    const struct vm_special_mapping *spec)
{
	struct vm_area_struct *vma;

	vma = pbox_real(_install_special_mapping)(current->mm, addr, PAGE_SIZE,
						  flags | VM_READ | VM_MAYREAD | VM_MIXEDMAP, spec);
	return IS_ERR(vma) ? PTR_ERR(vma) : vm_insert_page(vma, addr, page);
}

/* Maps all but the first page, and returns the address of that or an error. */
static unsigned long map_shared_pages(struct mm_struct *mm, struct pbox_clock *clock)
{
	unsigned long base = pbox_unmapped_area(NR_PAGES * PAGE_SIZE);
	unsigned long text = base + TEXT_PAGE * PAGE_SIZE;
	int err;

	if (IS_ERR_VALUE(base))
		return base;
	err = map_page(base + TICK_PAGE * PAGE_SIZE, virt_to_page(clock->page), 0,
		       &descriptors->tick) ?:
	      map_page(text, text_page, VM_EXEC | VM_MAYEXEC, &descriptors->text);
	if (err)
		return err;
	mm->context.vdso_image = &descriptors->image;
	mm->context.vdso = (void __user *)text;
	return base;
}

/* During exec, so nothing else maps memory meanwhile, and a failure ends the process. */
static int map_vdso(struct pbox_clock *clock)
{
	struct mm_struct *mm = current->mm;
	unsigned long base;

	if (!READ_ONCE(descriptors_used))
		WRITE_ONCE(descriptors_used, true);
	if (mmap_write_lock_killable(mm))
		return -EINTR;
	base = map_shared_pages(mm, clock);
	mmap_write_unlock(mm);

	if (!IS_ERR_VALUE(base))
		base = vm_mmap(NULL, base + LAST_READING_PAGE * PAGE_SIZE, PAGE_SIZE,
			       PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, 0);
	return IS_ERR_VALUE(base) ? base : 0;
}

long __user *pbox_vdso_last_reading(void)
{
	struct mm_struct *mm = current->mm;
	unsigned long text = (unsigned long)mm->context.vdso;
	struct vm_area_struct *vma;
	bool in_place;

	if (!text)
		return NULL;
	/* A process that has removed its vDSO may be using the addresses for something else. */
	mmap_read_lock(mm);
	vma = vma_lookup(mm, text);
	in_place = vma && vma->vm_private_data == &descriptors->text;
	mmap_read_unlock(mm);
	if (!in_place)
		return NULL;
	return (long __user *)(text - (TEXT_PAGE - LAST_READING_PAGE) * PAGE_SIZE);
}

PBOX_WRAP(2, int, arch_setup_additional_pages, struct linux_binprm *, bprm, int, uses_interp)
{
	pbox_tsc_trap();
	pbox_tick_follow(sb->clock);
	return map_vdso(sb->clock);
}

/* A 32-bit program gets no vDSO, and makes system calls. */
PBOX_WRAP(3, int, compat_arch_setup_additional_pages, struct linux_binprm *, bprm,
	  int, uses_interp, bool, x32)
{
	pbox_tsc_trap();
	pbox_tick_follow(sb->clock);
	return 0;
}

/* arch_prctl(ARCH_MAP_VDSO_*), which gives this answer to whoever has a vDSO. */
PBOX_CHECK(2, int, map_vdso_once, const struct vdso_image *, image, unsigned long, addr)
{
	return -EEXIST;
}

static struct pbox_hook hooks[] = {
	PBOX_IMPORTED(_install_special_mapping),
	PBOX_WRAPPED(arch_setup_additional_pages, .coarse = true),
	PBOX_WRAPPED(compat_arch_setup_additional_pages, .coarse = true),
	PBOX_CHECKED(map_vdso_once, .coarse = true),
};

int pbox_vdso_init(void)
{
	struct descriptors *d;
	int err;

	err = pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
	if (err)
		return err;

	d = kzalloc(sizeof(*d), GFP_KERNEL);
	if (!d)
		return -ENOMEM;
	text_page = alloc_page(GFP_KERNEL);
	if (!text_page) {
		kfree(d);
		return -ENOMEM;
	}
	memcpy(page_address(text_page), pbox_vdso_image, PAGE_SIZE);

	strscpy(d->tick_name, "[vvar]", sizeof(d->tick_name));
	strscpy(d->text_name, "[vdso]", sizeof(d->text_name));
	d->tick = (struct vm_special_mapping){ .name = d->tick_name, .pages = d->no_pages };
	d->text = (struct vm_special_mapping){ .name = d->text_name, .pages = d->no_pages };
	kmemleak_not_leak(d);
	descriptors = d;
	return 0;
}

void pbox_vdso_exit(void)
{
	put_page(text_page);
	if (!descriptors_used)
		kfree(descriptors);
}
