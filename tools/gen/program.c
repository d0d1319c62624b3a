// SPDX-License-Identifier: GPL-2.0
#include <stdint.h>
#include <string.h>

#include <asm/unistd.h>
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "program.h"
#include "util.h"

#define CALLS		1024
#define UNKNOWN		(-1)

/* The action, or UNKNOWN for an instruction that libseccomp was not expected to use. */
static int64_t run(const struct program *program, const struct seccomp_data *call, bool *read_args)
{
	uint32_t value = 0;

	for (size_t at = 0; at < program->count; at++) {
		const struct sock_filter *op = &program->code[at];

		switch (op->code) {
		case BPF_LD | BPF_W | BPF_ABS:
			if (op->k > sizeof(*call) - sizeof(value))
				return UNKNOWN;
			memcpy(&value, (const char *)call + op->k, sizeof(value));
			*read_args |= op->k >= offsetof(struct seccomp_data, args);
			break;
		case BPF_ALU | BPF_AND | BPF_K:
			value &= op->k;
			break;
		case BPF_JMP | BPF_JA:
			at += op->k;
			break;
		case BPF_JMP | BPF_JEQ | BPF_K:
			at += value == op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGT | BPF_K:
			at += value > op->k ? op->jt : op->jf;
			break;
		case BPF_JMP | BPF_JGE | BPF_K:
			at += value >= op->k ? op->jt : op->jf;
			break;
		case BPF_RET | BPF_K:
			return op->k;
		default:
			return UNKNOWN;
		}
	}
	return UNKNOWN;
}

static bool agree_on(const struct program *a, const struct program *b, uint32_t arch, uint32_t nr)
{
	struct seccomp_data call = { .arch = arch, .nr = (int)nr };
	bool read_args = false;

	for (unsigned int i = 0; i < 2 * 64 && (!i || read_args); i++) {
		int64_t action;

		call.args[0] = i < 64 ? i : 1ULL << (i - 64);
		action = run(a, &call, &read_args);
		if (action == UNKNOWN || action != run(b, &call, &read_args))
			return false;
	}
	return true;
}

bool programs_agree(const struct program *a, const struct program *b)
{
	static const uint32_t archs[] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_I386, AUDIT_ARCH_AARCH64 };
	static const uint32_t firsts[] = { 0, __X32_SYSCALL_BIT, UINT32_MAX - CALLS + 1 };

	for (size_t i = 0; i < ARRAY_SIZE(archs); i++)
		for (size_t j = 0; j < ARRAY_SIZE(firsts); j++)
			for (uint32_t nr = 0; nr < CALLS; nr++)
				if (!agree_on(a, b, archs[i], firsts[j] + nr))
					return false;
	return true;
}
