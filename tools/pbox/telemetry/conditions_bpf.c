// SPDX-License-Identifier: GPL-2.0
/*
 * The program is a few instructions for each counter, so it is assembled here, and pbox builds
 * without a BPF compiler.  It reads no structure of the kernel's, and so needs no BTF.
 */
#include <ctype.h>
#include <linux/perf_event.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "telemetry/conditions_bpf.h"
#include "telemetry/libbpf.h"

#define LEVELS_MAX	16	/* how far below the root a cgroup is found */
#define INSNS_MAX	512
#define LOG_SIZE	(1 << 20)

#define STACK_KEY	(-8)
#define ROW(member)	((int)offsetof(struct counter_row, member))

/* The registers that outlast a call. */
#define REG_TOTALS	BPF_REG_6
#define REG_LAST	BPF_REG_7
#define REG_CPU		BPF_REG_8
#define REG_STACK	BPF_REG_10

const struct counter_type counter_types[COUNTERS] = {
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1 },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 1 },
	{ "cache_references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 1 },
	{ "cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 1 },
	{ "cpu_clock_usec", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, 1000 },
	{ "page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1 },
	{ "context_switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1 },
	{ "cpu_migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1 },
};

/**
 * struct build - a set in the making
 * @set: the result
 * @online: the CPUs
 * @stride: one more than the highest of them
 * @counters: a map with counter N of a CPU at N * @stride + the CPU
 * @last: a map with one row for each CPU: what the counters read at its last switch
 * @insns: the program
 * @len: how much of it is written
 */
struct build {
	struct counter_set *set;
	const char *online;
	int stride, counters, last;
	struct bpf_insn insns[INSNS_MAX];
	int len;
};

int cpu_list_next(const char *list, int cpu)
{
	while (isdigit(*list)) {
		char *end;
		long first = strtol(list, &end, 10);
		long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

		if (first >= CONFIG_CPUS_MAX || last >= CONFIG_CPUS_MAX)
			break;
		if (cpu < last)
			return cpu < first ? (int)first : cpu + 1;
		list = end + (*end == ',');
	}
	return -1;
}

#define for_each_cpu(cpu, list) \
	for (int (cpu) = cpu_list_next(list, -1); (cpu) >= 0; (cpu) = cpu_list_next(list, cpu))

/* Returns its place. */
static int emit(struct build *build, int code, int dst, int src, int offset, int imm)
{
	if (build->len == INSNS_MAX)
		abort();
	build->insns[build->len] = (struct bpf_insn){
		.code = code, .dst_reg = dst, .src_reg = src, .off = (int16_t)offset, .imm = imm,
	};
	return build->len++;
}

/* @dst @op= @src */
static void with_reg(struct build *build, int op, int dst, int src)
{
	emit(build, BPF_ALU64 | op | BPF_X, dst, src, 0, 0);
}

/* @dst @op= @number */
static void with_number(struct build *build, int op, int dst, int number)
{
	emit(build, BPF_ALU64 | op | BPF_K, dst, 0, 0, number);
}

static void load(struct build *build, int dst, int base, int offset)
{
	emit(build, BPF_LDX | BPF_MEM | BPF_DW, dst, base, offset, 0);
}

static void store(struct build *build, int base, int offset, int src)
{
	emit(build, BPF_STX | BPF_MEM | BPF_DW, base, src, offset, 0);
}

static void load_map(struct build *build, int dst, int map)
{
	emit(build, BPF_LD | BPF_DW | BPF_IMM, dst, BPF_PSEUDO_MAP_FD, 0, map);
	emit(build, 0, 0, 0, 0, 0);
}

static void call(struct build *build, enum bpf_func_id helper)
{
	emit(build, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

/* A jump forward, by how the last call's result compares with 0.  land() says where to. */
static int jump_if(struct build *build, int comparison)
{
	return emit(build, BPF_JMP | comparison | BPF_K, BPF_REG_0, 0, 0, 0);
}

static void land(struct build *build, int jump)
{
	build->insns[jump].off = (int16_t)(build->len - jump - 1);
}

/* Returning 0 also keeps the trigger from writing a sample. */
static void finish(struct build *build)
{
	with_number(build, BPF_MOV, BPF_REG_0, 0);
	emit(build, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

/* R0 = @map[R0] */
static void look_up(struct build *build, int map)
{
	store(build, REG_STACK, STACK_KEY, BPF_REG_0);
	load_map(build, BPF_REG_1, map);
	with_reg(build, BPF_MOV, BPF_REG_2, REG_STACK);
	with_number(build, BPF_ADD, BPF_REG_2, STACK_KEY);
	call(build, BPF_FUNC_map_lookup_elem);
}

/* @dst = @map[0] */
static void look_up_first(struct build *build, int dst, int map)
{
	int found;

	with_number(build, BPF_MOV, BPF_REG_0, 0);
	look_up(build, map);
	found = jump_if(build, BPF_JNE);
	finish(build);
	land(build, found);
	with_reg(build, BPF_MOV, dst, BPF_REG_0);
}

/*
 * Leaves in REG_TOTALS the row of the task's outermost cgroup that has one.  The id 0 has a row
 * for everybody else, and is also what a level below the task's own gives.
 */
static void find_totals(struct build *build)
{
	int found[LEVELS_MAX];

	for (int level = 1; level <= LEVELS_MAX; level++) {
		with_number(build, BPF_MOV, BPF_REG_1, level);
		call(build, BPF_FUNC_get_current_ancestor_cgroup_id);
		look_up(build, build->set->totals);
		with_reg(build, BPF_MOV, REG_TOTALS, BPF_REG_0);
		found[level - 1] = jump_if(build, BPF_JNE);
	}
	look_up_first(build, REG_TOTALS, build->set->totals);
	for (int i = 0; i < LEVELS_MAX; i++)
		land(build, found[i]);
}

/* The member of the totals at @offset += R1 */
static void add_to_totals(struct build *build, int offset)
{
	load(build, BPF_REG_2, REG_TOTALS, offset);
	with_reg(build, BPF_ADD, BPF_REG_2, BPF_REG_1);
	store(build, REG_TOTALS, offset, BPF_REG_2);
}

/* totals += now - last, and last = now */
static void charge(struct build *build, int counter)
{
	int index = counter * (int)sizeof(uint64_t), failed, done;

	load_map(build, BPF_REG_1, build->counters);
	with_reg(build, BPF_MOV, BPF_REG_2, REG_CPU);
	with_number(build, BPF_ADD, BPF_REG_2, counter * build->stride);
	call(build, BPF_FUNC_perf_event_read);
	failed = jump_if(build, BPF_JSLT);

	with_reg(build, BPF_MOV, BPF_REG_1, BPF_REG_0);
	load(build, BPF_REG_2, REG_LAST, ROW(counts) + index);
	with_reg(build, BPF_SUB, BPF_REG_1, BPF_REG_2);
	store(build, REG_LAST, ROW(counts) + index, BPF_REG_0);
	add_to_totals(build, ROW(counts) + index);
	done = jump_if(build, BPF_JA);

	land(build, failed);
	with_number(build, BPF_MOV, BPF_REG_1, 1);
	add_to_totals(build, ROW(missed) + index);
	land(build, done);
}

/* The verifier's log ends with its objection, and then a line of statistics. */
static int refused(char *log, struct pb_error *err)
{
	int code = errno;
	char *end = strstr(log, "\nprocessed ");

	if (!end)
		return pb_fail_errno(err, "cannot load a BPF program");
	*end = '\0';
	end = strrchr(log, '\n');
	return pb_fail(err, code, "the kernel refuses the BPF program: %s", end ? end + 1 : log);
}

static int load_program(struct build *build, struct pb_error *err)
{
	char *log __autofree = must(calloc(1, LOG_SIZE));
	struct bpf_prog_load_opts options = {
		.sz = sizeof(options), .log_buf = log, .log_size = LOG_SIZE,
	};
	int program;

	look_up_first(build, REG_LAST, build->last);
	find_totals(build);
	with_number(build, BPF_MOV, BPF_REG_1, 1);
	add_to_totals(build, ROW(turns));
	call(build, BPF_FUNC_get_smp_processor_id);
	with_reg(build, BPF_MOV, REG_CPU, BPF_REG_0);
	for (int i = 0; i < COUNTERS; i++) {
		if (!build->set->errors[i])
			charge(build, i);
	}
	finish(build);
	/* A sandbox may see a program's name among the kernel's symbols. */
	program = libbpf.prog_load(BPF_PROG_TYPE_PERF_EVENT, "on_switch", "GPL", build->insns,
				   build->len, &options);
	return program < 0 ? refused(log, err) : program;
}

/* Opens an event on each CPU, and leaves it to @map from @first on.  Returns an errno, or 0. */
static int open_events(const struct build *build, struct perf_event_attr *attr, int program,
		       int map, int first)
{
	attr->size = sizeof(*attr);
	for_each_cpu(cpu, build->online) {
		int fd __autoclose = (int)syscall(SYS_perf_event_open, attr, -1, cpu, -1,
						  PERF_FLAG_FD_CLOEXEC);
		int key = first + cpu;

		if (fd < 0 || (program >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program)) ||
		    libbpf.map_update_elem(map, &key, &fd, BPF_ANY))
			return errno;
	}
	return 0;
}

/*
 * A pinned counter is never multiplexed: it counts all the time, or reading it fails.  To scale
 * one that is would take bpf_perf_event_read_value(), which some 6.12 kernels refuse.
 */
static void open_counter(const struct build *build, int counter)
{
	struct perf_event_attr attr = {
		.type = counter_types[counter].type,
		.config = counter_types[counter].config,
		.pinned = 1,
	};
	int first = counter * build->stride;

	build->set->errors[counter] = open_events(build, &attr, -1, build->counters, first);
	if (!build->set->errors[counter])
		return;
	/* A count from only some CPUs is none. */
	for_each_cpu(cpu, build->online)
		libbpf.map_delete_elem(build->counters, &(int){ first + cpu });
}

static int make_map(int *fd, enum bpf_map_type type, const char *name, int entries,
		    struct pb_error *err)
{
	bool events = type == BPF_MAP_TYPE_PERF_EVENT_ARRAY;
	bool hash = type == BPF_MAP_TYPE_PERCPU_HASH;
	/* Events would otherwise go with the descriptor that they were added by. */
	struct bpf_map_create_opts options = {
		.sz = sizeof(options),
		.map_flags = (events ? BPF_F_PRESERVE_ELEMS : 0) | (hash ? BPF_F_NO_PREALLOC : 0),
	};

	*fd = libbpf.map_create(type, name, hash ? sizeof(uint64_t) : sizeof(int),
				events ? sizeof(int) : sizeof(struct counter_row), entries,
				&options);
	return *fd < 0 ? pb_fail_errno(err, "cannot make a BPF map") : 0;
}

static int make_maps(struct build *build, struct pb_error *err)
{
	struct counter_set *set = build->set;

	return make_map(&set->totals, BPF_MAP_TYPE_PERCPU_HASH, COUNTER_TOTALS_NAME,
			COUNTER_CGROUPS_MAX + 1, err) ?:
	       make_map(&set->anchor, BPF_MAP_TYPE_PERF_EVENT_ARRAY, COUNTER_ANCHOR_NAME,
			build->stride, err) ?:
	       make_map(&build->counters, BPF_MAP_TYPE_PERF_EVENT_ARRAY, "cpu_counters",
			COUNTERS * build->stride, err) ?:
	       make_map(&build->last, BPF_MAP_TYPE_PERCPU_ARRAY, "cpu_last", 1, err);
}

int counter_set_add(const struct counter_set *set, uint64_t cgroup, struct pb_error *err)
{
	int cpus = libbpf.num_possible_cpus();
	struct counter_row *zeros __autofree = cpus < 0 ? NULL : calloc(cpus, sizeof(*zeros));

	if (zeros && !libbpf.map_update_elem(set->totals, &cgroup, zeros, BPF_ANY))
		return 0;
	if (errno == E2BIG)
		return pb_fail(err, E2BIG, "%d cgroups are counted already", COUNTER_CGROUPS_MAX);
	return pb_fail_errno(err, "cannot add to a BPF map");
}

static int start_counting(struct build *build, struct pb_error *err)
{
	struct perf_event_attr trigger = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CGROUP_SWITCHES,
		.sample_period = 1,
	};
	int program __autoclose = -1;

	for (int i = 0; i < COUNTERS; i++)
		open_counter(build, i);
	program = load_program(build, err);
	if (program < 0)
		return program;
	errno = open_events(build, &trigger, program, build->set->anchor, 0);
	return errno ? pb_fail_errno(err, "cannot watch for switches between cgroups") : 0;
}

int counter_set_make(struct counter_set *set, const char *online, struct pb_error *err)
{
	struct build build = { .set = set, .online = online, .counters = -1, .last = -1 };
	int ret;

	for_each_cpu(cpu, online)
		build.stride = cpu + 1;
	ret = make_maps(&build, err) ?: counter_set_add(set, 0, err) ?: start_counting(&build, err);
	close_fd(&build.counters);
	close_fd(&build.last);
	return ret;
}

void counter_set_close(struct counter_set *set)
{
	close_fd(&set->totals);
	close_fd(&set->anchor);
}
