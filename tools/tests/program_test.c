// SPDX-License-Identifier: GPL-2.0
/* The build must notice a seccomp filter that answers differently in any one case. */
#include <stddef.h>

#include <asm/unistd.h>
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "../gen/program.h"
#include "evidence_fixture.h"

#define LOAD(offset)	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define UNLESS(k, skip)	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, k, 0, skip)
#define ALLOW		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define TRAP		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP)

static const struct program trap_all = { { TRAP }, 1 };

static void one_difference_is_found(void **state)
{
	static const uint32_t cases[][3] = {
		{ AUDIT_ARCH_X86_64, 0, 0 },
		{ AUDIT_ARCH_X86_64, __X32_SYSCALL_BIT + 547, 41 },
		{ AUDIT_ARCH_X86_64, UINT32_MAX, 0 },
		{ AUDIT_ARCH_I386, 120, 1 << 28 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct program odd = { {
			LOAD(offsetof(struct seccomp_data, arch)), UNLESS(cases[i][0], 5),
			LOAD(offsetof(struct seccomp_data, nr)), UNLESS(cases[i][1], 3),
			LOAD(offsetof(struct seccomp_data, args)), UNLESS(cases[i][2], 1),
			ALLOW, TRAP,
		}, 8 };

		assert_false(programs_agree(&trap_all, &odd));
		assert_false(programs_agree(&odd, &trap_all));
		odd.code[6].k = SECCOMP_RET_TRAP;
		assert_true(programs_agree(&trap_all, &odd));
	}
}

static void what_cannot_be_run_agrees_with_nothing(void **state)
{
	static const struct program broken[] = {
		{ { BPF_STMT(BPF_RET | BPF_A, 0) }, 1 },
		{ { LOAD(sizeof(struct seccomp_data)), TRAP }, 2 },
		{ { BPF_STMT(BPF_JMP | BPF_JA, 1), TRAP }, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
		assert_false(programs_agree(&broken[i], &broken[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_difference_is_found),
		cmocka_unit_test(what_cannot_be_run_agrees_with_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
