// SPDX-License-Identifier: GPL-2.0
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include <linux/bpf.h>

#include "broker/steering.h"
#include "util.h"

#define INSN(op, to, from, offset, value) \
	{ .code = (op), .dst_reg = (to), .src_reg = (from), .off = (offset), .imm = (value) }
#define COPY(to, from)	INSN(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0)
#define SET(to, value)	INSN(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value)
#define CALL(helper)	INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##helper)

/* The kernel wants every byte that the command does not use to be 0. */
static union bpf_attr *clear(union bpf_attr *attr)
{
	return memset(attr, 0, sizeof(*attr));
}

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static int make_map(void)
{
	union bpf_attr attr;

	clear(&attr)->map_type = BPF_MAP_TYPE_SOCKMAP;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = sizeof(uint64_t);
	attr.max_entries = 1;
	return bpf(BPF_MAP_CREATE, &attr);
}

static int fill_map(int map, int listener)
{
	const uint64_t value = listener;
	const uint32_t key = 0;
	union bpf_attr attr;

	clear(&attr)->map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)&value;
	return bpf(BPF_MAP_UPDATE_ELEM, &attr);
}

/* sk_assign() refuses a socket of another protocol, so UDP is looked up as usual. */
static int load_program(int map)
{
	const struct bpf_insn program[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		/* listener = map_lookup_elem(map, &(u32){ 0 }) */
		INSN(BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, -4, 0),
		COPY(BPF_REG_2, BPF_REG_10),
		INSN(BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -4),
		INSN(BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, map), {},
		CALL(map_lookup_elem),
		/* if (listener) { sk_assign(context, listener, 0); sk_release(listener); } */
		INSN(BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 7, 0),
		COPY(BPF_REG_7, BPF_REG_0),
		COPY(BPF_REG_1, BPF_REG_6),
		COPY(BPF_REG_2, BPF_REG_7),
		SET(BPF_REG_3, 0),
		CALL(sk_assign),
		COPY(BPF_REG_1, BPF_REG_7),
		CALL(sk_release),
		SET(BPF_REG_0, SK_PASS),
		INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
	};
	union bpf_attr attr;

	clear(&attr)->prog_type = BPF_PROG_TYPE_SK_LOOKUP;
	attr.expected_attach_type = BPF_SK_LOOKUP;
	attr.insns = (uintptr_t)program;
	attr.insn_cnt = ARRAY_SIZE(program);
	attr.license = (uintptr_t)"GPL";
	return bpf(BPF_PROG_LOAD, &attr);
}

int steering_attach(int netns, int listener)
{
	__autoclose int map = make_map();
	__autoclose int program = map < 0 || fill_map(map, listener) ? -1 : load_program(map);
	union bpf_attr attr;

	if (program < 0)
		return -1;
	clear(&attr)->link_create.prog_fd = program;
	attr.link_create.target_fd = netns;
	attr.link_create.attach_type = BPF_SK_LOOKUP;
	return bpf(BPF_LINK_CREATE, &attr);
}
