/* SPDX-License-Identifier: GPL-2.0 */
/* The file is mapped as it is: one page, with the pages of page.h below it. */
SECTIONS
{
	last_reading = . - 2 * 4096;
	tick_page = . - 4096;

	. = SIZEOF_HEADERS;
	.hash		: { *(.hash) }			:image
	.gnu.hash	: { *(.gnu.hash) }
	.dynsym		: { *(.dynsym) }
	.dynstr		: { *(.dynstr) }
	.gnu.version	: { *(.gnu.version) }
	.gnu.version_d	: { *(.gnu.version_d) }
	.dynamic	: { *(.dynamic) }		:image :dynamic
	.eh_frame_hdr	: { *(.eh_frame_hdr) }		:image :unwind
	.eh_frame	: { KEEP(*(.eh_frame)) }	:image
	.text		: { *(.text*) *(.rodata*) }

	.rela.dyn	: { *(.rela*) }
	.data		: { *(.data*) *(.bss*) }
	/DISCARD/	: { *(.note*) *(.comment) }
}

ASSERT(SIZEOF(.rela.dyn) == 0, "nothing relocates the vDSO")
ASSERT(SIZEOF(.data) == 0, "the vDSO is read-only")

PHDRS
{
	image	PT_LOAD FLAGS(5) FILEHDR PHDRS;
	dynamic	PT_DYNAMIC FLAGS(4);
	unwind	PT_GNU_EH_FRAME;
}

VERSION
{
	LINUX_2.6 {
	global:
		__vdso_*;
		clock_gettime; clock_getres; gettimeofday; time; getcpu;
	local:
		*;
	};
}
