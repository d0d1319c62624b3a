// SPDX-License-Identifier: GPL-2.0
#include <cpuid.h>
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "evidence/evidence.h"
#include "meter/card.h"
#include "meter/sharing.h"
#include "session/alloc.h"
#include "session/fs.h"

#define CPUID_HYPERVISOR	(1U << 31)
#define ANCESTORS_MAX		4096

enum cpu_column { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, COLUMNS };

/* The first line sums over the CPUs, whatever their numbers. */
int64_t sharing_busy_usec(const char *stat)
{
	int64_t ticks = 0;
	char *end;

	if (!stat || strncmp(stat, "cpu ", 4) != 0)
		return -1;
	stat += 4;
	for (int column = 0; column < COLUMNS; column++, stat = end) {
		int64_t value = strtoll(stat, &end, 10);

		if (end == stat)
			return -1;
		if (column != IDLE && column != IOWAIT)
			ticks += value;
	}
	return ticks * (1000000 / sysconf(_SC_CLK_TCK));
}

bool sharing_is_guest(void)
{
	unsigned int eax, ebx, ecx, edx;

	return !__get_cpuid(1, &eax, &ebx, &ecx, &edx) || ecx & CPUID_HYPERVISOR;
}

/* Frees @basis. */
static json_t *finding(bool shared, char *basis)
{
	__autofree char *text = basis;

	return must(json_pack("{sb,so}", "shared", shared, "shared_basis",
			      evidence_text(text, strlen(text))));
}

json_t *sharing_of_cpu(const struct cpu_use *use)
{
	int64_t others = use->host > use->session ? use->host - use->session : 0;

	if (use->host < 0 || use->session < 0)
		return finding(true, xstrdup("the CPU time of other processes is not known"));
	return finding(use->guest || others * 100 > use->wall * SHARING_CPU_PERCENT,
		       xasprintf("other processes used %" PRId64 " ms of CPU time in %" PRId64
				 " ms%s", others / 1000, use->wall / 1000, use->guest ?
				 ", and this virtual machine cannot see its neighbours" : ""));
}

/* Other packages reach a package's memory, and the host may use its GPU. */
int sharing_package(const char *name)
{
	const char *number = strchr(name, '-'), *part = strchr(name, '/');

	if ((strncmp(name, "package-", 8) != 0 && strncmp(name, "socket-", 7) != 0) ||
	    !isdigit(number[1]) || (part && strcmp(part, "/core") != 0))
		return -1;
	return (int)strtol(number + 1, NULL, 10);
}

json_t *sharing_of_partition(bool whole, bool guest)
{
	if (!whole)
		return finding(true, xstrdup("CPUs outside the guest's partition could draw on it"));
	return finding(guest, xasprintf("all its CPUs were the guest's own throughout%s", guest ?
					", but this virtual machine cannot see its neighbours" : ""));
}

/* Returns -1 if it is not there. */
static pid_t parent_of(pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/stat", pid);
	__autofree char *line = read_file(AT_FDCWD, path, 4096);
	const char *end = line ? strrchr(line, ')') : NULL;

	return end && strlen(end) > 4 ? (pid_t)strtol(end + 4, NULL, 10) : -1;
}

/* The Supervisor adopts orphans, so no process of a session gets out from below it. */
static bool is_below(pid_t pid, pid_t supervisor)
{
	for (int i = 0; pid > 0 && pid != supervisor && i < ANCESTORS_MAX; i++)
		pid = parent_of(pid);
	return pid == supervisor;
}

/* Sets @stranger, to 0 if there is none. */
static int find_stranger(struct meter *meter, pid_t supervisor, pid_t *stranger,
			 struct pb_error *err)
{
	unsigned int count = CARD_USERS_MAX;
	pid_t pids[CARD_USERS_MAX];

	*stranger = 0;
	if (meter->source->users(meter, pids, &count, err))
		return -err->code;
	if (count >= CARD_USERS_MAX)
		return pb_fail(err, E2BIG, "there are %d or more", CARD_USERS_MAX);
	for (unsigned int i = 0; !*stranger && i < count; i++) {
		if (!is_below(pids[i], supervisor))
			*stranger = pids[i] ?: -1;
	}
	return 0;
}

json_t *sharing_of_card(struct meter *meter, pid_t supervisor)
{
	struct pb_error err;
	pid_t stranger;
	int ret;

	if (!meter->source->users)
		return finding(false, xstrdup("it was passed through to the guest alone"));
	ret = find_stranger(meter, supervisor, &stranger, &err);
	/* One of the session's, or its parent, may have ended between the list and the look. */
	if (!ret && stranger)
		ret = find_stranger(meter, supervisor, &stranger, &err);
	if (ret)
		return finding(true, xasprintf("its processes are not known: %s", err.text));
	if (stranger)
		return finding(true, xasprintf("its driver listed process %d, %s", stranger,
					       "which was not found among the session's"));
	return finding(false, xstrdup("its driver, asked twice a second, listed no other process"));
}
