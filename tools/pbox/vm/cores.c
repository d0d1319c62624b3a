// SPDX-License-Identifier: GPL-2.0
/*
 * A session's cgroup lies just below the root, which is itself a partition.  So it can become a
 * local partition, the only kind that Linux 6.1 has.
 */
#include <string.h>
#include <sys/param.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/fs.h"
#include "session/turn.h"
#include "telemetry/physical.h"
#include "vm/cores.h"
#include "vm/parts.h"
#include "vm/warden.h"

/**
 * struct vm_cores - vm->cores
 * @vm: its owner
 * @topology: when the CPUs were last chosen
 * @watch: has those
 * @warden: ends the partition if the Supervisor is killed
 * @held: the session has stopped, and they were its own throughout
 */
struct vm_cores {
	struct vm *vm;
	struct topology topology;
	struct cores_watch watch;
	struct child warden;
	bool held;
};

/* While a dead session's cgroup lists CPUs, no partition can have them. */
static void reclaim(void)
{
	__autoclosedir DIR *root = opendir(CGROUP_ROOT);
	struct dirent *entry;

	while (root && (entry = next_entry(root))) {
		__autofree char *path = path_join(entry->d_name, "cpuset.cpus");
		const char *id = entry->d_name + strlen(CGROUP_PREFIX);
		struct pb_error ignored;
		struct cpus listed;

		if (!strncmp(entry->d_name, CGROUP_PREFIX, strlen(CGROUP_PREFIX)) &&
		    !cpus_read(&listed, dirfd(root), path) && cpus_count(&listed) &&
		    cgroup_abandoned(id))
			cgroup_remove(id, &ignored);
	}
}

/* In a turn. */
static int choose(struct vm_cores *cores, struct pb_error *err)
{
	const struct config *config = cores->vm->session->config;
	unsigned int wanted = howmany(config->cpu_quota, CONFIG_CPU_PERIOD_US) ?: 1;
	struct cpus *chosen = &cores->watch.cpus, named;
	int ret;

	reclaim();
	topology_free(&cores->topology);
	ret = topology_read(&cores->topology, CPU_FOLDER, CGROUP_ROOT, err);
	if (ret)
		return ret;
	if (config->cores && cpus_parse(&named, config->cores))
		ret = cores_complete(&cores->topology, &named, chosen, err);
	else
		ret = cores_choose(&cores->topology, wanted, chosen, err);
	cores->vm->machine.cpus = cpus_count(chosen);
	if (!ret && cpus_count(chosen) < wanted)
		return pb_fail_usage(err, "too few cores: --cpus needs %u CPUs, and --cores has %u",
				     wanted, cpus_count(chosen));
	return ret;
}

int vm_cores_check(struct vm *vm, struct pb_error *err)
{
	__autoclose int turn = turn_take(TURN_CPUS, err);

	vm->cores = xnew(struct vm_cores);
	vm->cores->vm = vm;
	return turn < 0 ? turn : choose(vm->cores, err);
}

static void dissolve(const void *cgroup)
{
	__autofree char *path = path_join(cgroup, CPUSET_PARTITION);

	write_file(AT_FDCWD, path, "member");
}

static int make_partition(struct vm_cores *cores, struct pb_error *err)
{
	struct loop *loop = cores->vm->session->loop;
	__autoclose int turn = turn_take(TURN_CPUS, err);
	int cgroup = cores->watch.cgroup;
	__autofree char *list = NULL;

	if (turn < 0 || cores_watch_hotplug(&cores->watch, loop, err) || choose(cores, err))
		return -err->code;
	list = cpus_format(&cores->watch.cpus);
	/* systemd turns off a controller that it has no use for, unless a child hands it on. */
	if (cgroup_enable("+cpuset") ||
	    write_file(cgroup, "cgroup.subtree_control", "+cpuset") ||
	    write_file(cgroup, "cpuset.cpus", list) || write_file(cgroup, CPUSET_PARTITION, "root"))
		return pb_fail_errno(err, "cannot set CPUs %s aside", list);
	if (cores_watch_partition(&cores->watch, loop, err))
		return pb_context(err, "cannot set CPUs %s aside", list);
	return 0;
}

static void on_loss(struct cores_watch *watch)
{
	struct session *session = container_of(watch, struct vm_cores, watch)->vm->session;

	session_note(session, "cores_lost",
		     evidence_with_string(json_object(), "reason", watch->lost.text));
	session_say(session, "the guest's cores are no longer sure to be its own: %s",
		    watch->lost.text);
}

int vm_cores_take(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;
	__autofree char *path = xasprintf(CGROUP_ROOT "/" CGROUP_PREFIX "%s", session->record.id);
	struct vm_cores *cores = vm->cores;

	cores->watch.cgroup = session->cgroup;
	if (warden_start(&cores->warden, session->loop, (char *[]){ path, NULL }, dissolve, path,
			 err) || make_partition(cores, err))
		return -err->code;
	cores->watch.on_loss = on_loss;
	physical_start_reading(session);
	return 0;
}

static json_t *describe(const struct vm_cores *cores, const char *list)
{
	json_t *each = must(json_array());

	for (unsigned int i = 0; i < cores->topology.count; i++) {
		const struct core *core = &cores->topology.cores[i];
		json_t *siblings;

		if (!cpus_within(&core->threads, &cores->watch.cpus))
			continue;
		siblings = must(json_array());
		for_each_cpu(cpu, &core->threads)
			xjson_append(siblings, json_integer(cpu));
		xjson_append(each, json_pack("{si,so}", "package", core->package,
					     "siblings", siblings));
	}
	return json_pack("{ss,so,sb}", "cpus", list, "cores", each, "exclusive", cores->held);
}

void vm_cores_claim(struct vm *vm)
{
	struct guarantees *all = &vm->session->guarantees;
	struct vm_cores *cores = vm->cores;
	__autofree char *list = cpus_format(&cores->watch.cpus);

	cores->held = cores_watch_look(&cores->watch);
	cores_watch_stop(&cores->watch);
	if (cores->held)
		guarantee_set(all, GUARANTEE_EXCLUSIVE_CORES, true,
			      "the guest had whole cores to itself throughout: CPUs %s", list);
	else
		guarantee_set(all, GUARANTEE_EXCLUSIVE_CORES, false, "%s", cores->watch.lost.text);
	xjson_set(vm->record, "partition", describe(cores, list));
}

bool vm_cores_had_package(const struct session *session, int package)
{
	const struct vm_cores *cores = vm_of(session)->cores;

	return cores->held && package >= 0 &&
	       topology_covers(&cores->topology, &cores->watch.cpus, package);
}

/* The partition goes with the cgroup. */
void vm_cores_release(struct vm *vm)
{
	if (!vm->cores)
		return;
	cores_watch_stop(&vm->cores->watch);
	warden_dismiss(&vm->cores->warden);
	topology_free(&vm->cores->topology);
	free(vm->cores);
	vm->cores = NULL;
}
