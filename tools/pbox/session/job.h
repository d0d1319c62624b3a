/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The cgroups that commands run in, below their role's.  An empty one is used
 * again, as the kernel keeps a removed one for as long as the page cache has its files.
 */
#ifndef PBOX_JOB_H
#define PBOX_JOB_H

#include <stdint.h>
#include <sys/queue.h>

#include "error.h"

/**
 * struct job - one of them
 * @link: in the list
 * @name: within the role's; it shows inside, and is like a login's
 * @taken: a command has it
 * @killed: It is not used again: some kernels kill whatever is later cloned into it.
 * @oom_kills: the count when it was taken
 */
struct job {
	LIST_ENTRY(job) link;
	char name[sizeof("session-4294967295.scope")];
	bool taken;
	bool killed;
	uint64_t oom_kills;
};

/**
 * struct jobs - all of them
 * @cgroup: the role's folder
 * @memory: its limit
 * @accounted: each has a memory controller, and so counts its own OOM kills
 * @made: how many there have been
 * @list: the last to be given back comes first
 */
struct jobs {
	int cgroup;
	uint64_t memory;
	bool accounted;
	unsigned int made;
	LIST_HEAD(, job) list;
};

/* For a sandbox that runs.  Its processes move to a child, as controllers need. */
void jobs_init(struct jobs *jobs, int cgroup, uint64_t memory);
/* Kills every command and its descendants, and says whether any are yet to end. */
bool jobs_kill(struct jobs *jobs);
/* Takes zeroed @jobs.  The cgroups go with the session's. */
void jobs_free(struct jobs *jobs);

int job_take(struct jobs *jobs, struct job **job, struct pb_error *err);
/* Has the module derive the random bytes of the command that enters it next from @number. */
int job_number(const struct jobs *jobs, const struct job *job, unsigned int number,
	       struct pb_error *err);
/* What is left in it lives on. */
void job_give_back(struct jobs *jobs, struct job *job);
/* Returns -1 and sets errno if it cannot. */
int job_kill(struct jobs *jobs, struct job *job);
/* Since it was taken.  Without @accounted, those of the whole role. */
uint64_t job_oom_kills(const struct jobs *jobs, const struct job *job);

#endif /* PBOX_JOB_H */
