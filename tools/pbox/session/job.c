// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "client.h"
#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/job.h"
#include "telemetry/resource.h"

#define INIT_CGROUP	"init.scope"
#define PROCS_SIZE_MAX	65536

void jobs_init(struct jobs *jobs, int cgroup, uint64_t memory)
{
	__autofree char *pids = read_file(cgroup, "cgroup.procs", PROCS_SIZE_MAX);
	char *rest = pids;

	*jobs = (struct jobs){ .cgroup = cgroup, .memory = memory };
	if (!pids || mkdirat(cgroup, INIT_CGROUP, 0755))
		return;
	for (const char *pid; (pid = strsep(&rest, "\n")) && *pid;)
		write_file(cgroup, INIT_CGROUP "/cgroup.procs", pid);
	jobs->accounted = !write_file(cgroup, "cgroup.subtree_control", "+memory");
}

static uint64_t count_oom_kills(const struct jobs *jobs, const struct job *job)
{
	__autofree char *path = path_join(jobs->accounted ? job->name : ".", "memory.events");
	uint64_t count;

	return cgroup_figure(jobs->cgroup, path, "oom_kill", &count) ? count : 0;
}

uint64_t job_oom_kills(const struct jobs *jobs, const struct job *job)
{
	uint64_t count = count_oom_kills(jobs, job);

	return count > job->oom_kills ? count - job->oom_kills : 0;
}

static void drop_if_empty(struct jobs *jobs, struct job *job)
{
	if (unlinkat(jobs->cgroup, job->name, AT_REMOVEDIR))
		return;
	LIST_REMOVE(job, link);
	free(job);
}

static struct job *find_spare(struct jobs *jobs)
{
	struct job *spare = NULL;

	for (struct job *next = LIST_FIRST(&jobs->list), *job; (job = next);) {
		next = LIST_NEXT(job, link);
		if (job->taken)
			continue;
		if (job->killed)
			drop_if_empty(jobs, job);
		else if (!spare && !cgroup_populated(jobs->cgroup, job->name))
			spare = job;
	}
	return spare;
}

static struct job *make_job(struct jobs *jobs)
{
	__autofree char *path = NULL, *limit = xasprintf("%" PRIu64, jobs->memory);
	struct job *job = xnew(struct job);

	snprintf(job->name, sizeof(job->name), "session-%u.scope", ++jobs->made);
	if (mkdirat(jobs->cgroup, job->name, 0755)) {
		free(job);
		return NULL;
	}
	/* The parent's limit binds anyway.  Programs size their heaps by their own cgroup's. */
	path = path_join(job->name, "memory.max");
	if (jobs->accounted)
		write_file(jobs->cgroup, path, limit);
	LIST_INSERT_HEAD(&jobs->list, job, link);
	return job;
}

int job_take(struct jobs *jobs, struct job **taken, struct pb_error *err)
{
	struct job *job = find_spare(jobs) ?: make_job(jobs);

	*taken = job;
	if (!job)
		return pb_fail_errno(err, "cannot make a cgroup for the command");
	job->taken = true;
	job->oom_kills = count_oom_kills(jobs, job);
	return 0;
}

int job_number(const struct jobs *jobs, const struct job *job, unsigned int number,
	       struct pb_error *err)
{
	__autofree char *text = xasprintf("%u", number);
	__autoclose int folder = openat(jobs->cgroup, job->name, O_RDONLY | O_CLOEXEC);

	if (folder < 0 || fsetxattr(folder, PBOX_COMMAND_XATTR, text, strlen(text), 0))
		return pb_fail_errno(err, "cannot number the command's cgroup");
	return 0;
}

void job_give_back(struct jobs *jobs, struct job *job)
{
	job->taken = false;
	LIST_REMOVE(job, link);
	LIST_INSERT_HEAD(&jobs->list, job, link);
	if (job->killed)
		drop_if_empty(jobs, job);
}

int job_kill(struct jobs *jobs, struct job *job)
{
	job->killed = true;
	return cgroup_kill(jobs->cgroup, job->name);
}

bool jobs_kill(struct jobs *jobs)
{
	bool left = false;

	for (struct job *job = LIST_FIRST(&jobs->list); job; job = LIST_NEXT(job, link)) {
		if (cgroup_populated(jobs->cgroup, job->name)) {
			job_kill(jobs, job);
			left = true;
		}
	}
	return left;
}

void jobs_free(struct jobs *jobs)
{
	for (struct job *next = LIST_FIRST(&jobs->list), *job; (job = next); free(job))
		next = LIST_NEXT(job, link);
	LIST_INIT(&jobs->list);
}
