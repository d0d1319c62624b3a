/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Shortcuts
 *
 * ftrace saves and restores registers for some 35 instructions before a callback
 * can look at anything, which is too much for the busiest hooks.
 * Their fentry sites call a stub of the module's instead, as they would a BPF
 * program.  A call goes through up to five steps, of which each can end it:
 *
 * 1. The hook's own test of its arguments, in assembly.
 * 2. Whether the task is known to be outside any sandbox.
 * 3. The hook's test against the CPU's note of the task, in assembly.
 * 4. The hook's quick answer, in C that saves only the registers that it uses.
 * 5. Its PBOX_CHECK().
 *
 * The first four only foretell the fifth.  If a shortcut cannot be attached,
 * the check is attached as any other is.
 */
#ifndef _PBOX_SHORTCUT_H
#define _PBOX_SHORTCUT_H

#include <linux/objtool.h>
#include <asm/ibt.h>
#include <asm/nospec-branch.h>

#include "compat.h"
#include "current.h"
#include "hook.h"
#include "sandbox.h"

/* From a quick answer: ask the check. */
#define PBOX_UNSURE	1

/* Heads a function that only a stub calls, and that changes no register but %rax. */
#define __PBOX_FOR_STUB(name, ...)					\
	__noendbr __no_caller_saved_registers long name(__VA_ARGS__);	\
	__used notrace __noendbr __no_caller_saved_registers long name(__VA_ARGS__)

/*
 * A refusal replaces the return address, so that the next return leaves the hooked function.
 * @last acts on a result of the check that is not 0.
 */
#define __PBOX_STUB(fn, first, third, last, ...)					\
	void pbox_stub_##fn(void);							\
	static void __used pbox_emit_##fn(void)						\
	{										\
		asm(".pushsection .text.shortcuts, \"ax\"\n"				\
		    ".globl pbox_stub_" #fn "\n"					\
		    ".type pbox_stub_" #fn ", @function\n"				\
		    "pbox_stub_" #fn ":\n"						\
		    ANNOTATE_NOENDBR							\
		    first "\n"								\
		    "mov %%gs:" PBOX_CURRENT_TASK "(%%rip), %%rax\n"			\
		    "mov %c[cgroups](%%rax), %%rax\n"					\
		    "cmp %%gs:pbox_current+%c[outside](%%rip), %%rax\n"			\
		    "je 1f\n"								\
		    third "\n"								\
		    "call pbox_shortcut_" #fn "\n"					\
		    "test %%eax, %%eax\n"						\
		    "jg 3f\n"								\
		    "jz 1f\n"								\
		    "2: movq $1f, (%%rsp)\n"						\
		    "1:\n"								\
		    ANNOTATE_NOENDBR							\
		    ASM_RET								\
		    "3: call pbox_slow_" #fn "\n"					\
		    "test %%rax, %%rax\n"						\
		    "jz 1b\n"								\
		    last "\n"								\
		    ".size pbox_stub_" #fn ", . - pbox_stub_" #fn "\n"			\
		    ".popsection"							\
		    : : [cgroups] "i" (offsetof(struct task_struct, cgroups)),		\
			[outside] "i" (offsetof(struct pbox_current, outside)),		\
			[inside] "i" (offsetof(struct pbox_current, inside)),		\
			##__VA_ARGS__);							\
	}										\
	STACK_FRAME_NON_STANDARD_FP(pbox_stub_##fn)

/*
 * Begins a third step.  Preemption is on, so what follows may read the note, which is then still
 * this task's, but may follow no pointer in it.
 */
#define PBOX_IF_KNOWN_INSIDE	"cmp %%gs:pbox_current+%c[inside](%%rip), %%rax; jne 3f\n"

/*
 * PBOX_SHORTCUT_STUB() follows PBOX_SHORTCUT().  @first and @third are those steps, and may be
 * empty.  They may change %rax and the flags, and use the labels from 4 on.  They jump to 1f to let
 * the call go on, or to 3f for the check.  Each further argument is an operand of theirs.
 * Table entry: PBOX_SHORTENED(fn), with no flags.
 */
#define PBOX_SHORTCUT_STUB(fn, first, third, ...) \
	__PBOX_STUB(fn, first, third, "jmp 2b", ##__VA_ARGS__)

/*
 * In its place, for a function of one argument whose check may return PBOX_DIVERT.  The stub then
 * returns into the PBOX_WRAP(), which precedes this.  Table entry: PBOX_SHORTLY_FILTERED(fn).
 */
#define PBOX_SHORTCUT_DIVERTING_STUB(fn)						\
	static_assert(pbox_nargs_##fn == 1);						\
	__PBOX_STUB(fn, "", "",								\
		    "cmp %[errors], %%rax; jae 2b\n"					\
		    "mov %%rax, %%rsi; movq %[wrapper], (%%rsp); jmp 1b",		\
		    [errors] "i" (-MAX_ERRNO), [wrapper] "i" (pbox_enter_##fn))

/* What a stub makes of a check's @result: 0, an error, or a reference to @sb for the wrapper. */
static __always_inline long pbox_for_stub(struct pbox_sandbox *sb, int result)
{
	if (result != PBOX_DIVERT)
		return result;
	return pbox_sandbox_tryget(sb) ? (long)sb : 0;
}

/*
 * PBOX_SHORTCUT() follows the PBOX_CHECK() of a function that returns an int or nothing.  It heads
 * the quick answer, which is 0 or an error as from the check, or else PBOX_UNSURE.  That runs with
 * preemption off for a task that is known to be inside, and should call no function.
 */
#define PBOX_SHORTCUT(n, fn, ...)							\
	static __always_inline int pbox_quick_##fn(__PBOX_DECL(n, __VA_ARGS__));	\
	__PBOX_FOR_STUB(pbox_slow_##fn, __PBOX_DECL(n, __VA_ARGS__))			\
	{										\
		struct pbox_sandbox *sb;						\
		long result = 0;							\
											\
		preempt_disable_notrace();						\
		sb = in_task() ? pbox_current_sandbox() : NULL;				\
		if (sb)									\
			result = pbox_for_stub(sb,					\
				pbox_check_##fn(sb, __PBOX_ARGS(n, __VA_ARGS__)));	\
		preempt_enable_notrace();						\
		return result;								\
	}										\
	__PBOX_FOR_STUB(pbox_shortcut_##fn, __PBOX_DECL(n, __VA_ARGS__))		\
	{										\
		long result = PBOX_UNSURE;						\
											\
		preempt_disable_notrace();						\
		if (likely(pbox_known_inside() && in_task()))				\
			result = pbox_quick_##fn(__PBOX_ARGS(n, __VA_ARGS__));		\
		preempt_enable_notrace();						\
		return result;								\
	}										\
	static __always_inline int pbox_quick_##fn(__PBOX_DECL(n, __VA_ARGS__))

#define PBOX_SHORTENED(fn)		PBOX_CHECKED(fn, .stub = pbox_stub_##fn)
#define PBOX_SHORTLY_FILTERED(fn)	PBOX_FILTERED(fn, .stub = pbox_stub_##fn)

#endif /* _PBOX_SHORTCUT_H */
