// SPDX-License-Identifier: GPL-2.0
/* The host's cores, and which of them a guest gets. */
#include "meter/meter.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "vm/cores.h"

#define ANY_PACKAGE	(-2)

static int read_cores(struct topology *topology, const char *folder, struct pb_error *err)
{
	__autofree char *path = path_join(folder, "online");
	struct cpus left;

	if (cpus_read(&left, AT_FDCWD, path))
		return pb_fail_errno(err, "cannot read %s", path);
	for_each_cpu(cpu, &left) {
		__autofree char *own = xasprintf("%s/cpu%d/topology", folder, cpu);
		__autofree char *siblings = path_join(own, "thread_siblings_list");
		__autofree char *package = sysfs_text(own, "physical_package_id");
		struct core core;

		if (!package || cpus_read(&core.threads, AT_FDCWD, siblings))
			return pb_fail_errno(err, "cannot read %s", own);
		if (!cpus_has(&core.threads, cpu) || !cpus_within(&core.threads, &left))
			return pb_fail(err, EAGAIN, "the host's CPUs are changing; try again");
		core.package = (int)strtol(package, NULL, 10);
		cpus_remove(&left, &core.threads);
		topology->cores = xgrow(topology->cores, topology->count, sizeof(core));
		topology->cores[topology->count++] = core;
	}
	return 0;
}

static int read_cgroups(struct topology *topology, const char *root, struct pb_error *err)
{
	static const char *const lists[] = { "cpuset.cpus", "cpuset.cpus.exclusive" };
	__autoclosedir DIR *listing = opendir(root);

	if (!listing || cpus_read(&topology->general, dirfd(listing), "cpuset.cpus.effective"))
		return errno == ENOENT ?
		       pb_fail(err, EOPNOTSUPP, "cgroup v2 has no cpuset controller; %s",
			       "boot with cgroup_no_v1=all") :
		       pb_fail_errno(err, "cannot read the CPUs of %s", root);
	for (struct dirent *entry; (entry = next_entry(listing));) {
		for (size_t i = 0; entry->d_type != DT_REG && i < ARRAY_SIZE(lists); i++) {
			__autofree char *path = path_join(entry->d_name, lists[i]);
			struct cpus named;

			if (cpus_read(&named, dirfd(listing), path) || !cpus_count(&named))
				continue;
			cpus_add(&topology->named, &named);
			free(topology->namer);
			topology->namer = xstrdup(entry->d_name);
		}
	}
	return 0;
}

int topology_read(struct topology *topology, const char *cpu_folder, const char *cgroup_root,
		  struct pb_error *err)
{
	__autofree char *path = path_join(cpu_folder, "isolated");
	int ret = read_cores(topology, cpu_folder, err) ?: read_cgroups(topology, cgroup_root, err);
	struct cpus isolated;

	/* The scheduler would not spread a guest's threads over those. */
	if (!cpus_read(&isolated, AT_FDCWD, path))
		cpus_remove(&topology->general, &isolated);
	return ret;
}

void topology_free(struct topology *topology)
{
	free(topology->cores);
	free(topology->namer);
	*topology = (struct topology){};
}

#define for_each_core(core, topology) \
	for (const struct core *(core) = (topology)->cores; \
	     (core) != (topology)->cores + (topology)->count; (core)++)

bool topology_covers(const struct topology *topology, const struct cpus *cpus, int package)
{
	bool found = false;

	for_each_core(core, topology) {
		if (core->package == package && !cpus_within(&core->threads, cpus))
			return false;
		found |= core->package == package;
	}
	return found;
}

/* The lowest core that the host would still have beside @taken, or NULL. */
static const struct core *host_core(const struct topology *topology, const struct cpus *taken)
{
	for_each_core(core, topology) {
		if (cpus_overlap(&core->threads, &topology->general) &&
		    !cpus_overlap(&core->threads, taken))
			return core;
	}
	return NULL;
}

static bool is_free(const struct topology *topology, const struct core *core)
{
	return cpus_within(&core->threads, &topology->general) &&
	       !cpus_overlap(&core->threads, &topology->named);
}

/* Up to @wanted CPUs and their siblings, from the top, since the first CPUs get more interrupts. */
static unsigned int gather(const struct topology *topology, int package, unsigned int wanted,
			   struct cpus *chosen)
{
	const struct core *kept = host_core(topology, &(struct cpus){});

	*chosen = (struct cpus){};
	for (unsigned int i = topology->count; i-- && cpus_count(chosen) < wanted;) {
		const struct core *core = &topology->cores[i];

		if (core != kept && is_free(topology, core) &&
		    (package == ANY_PACKAGE || core->package == package))
			cpus_add(chosen, &core->threads);
	}
	return cpus_count(chosen);
}

/*
 * The fullest that has room, so that whole packages stay for the guests that need them.  But that
 * of the host's core comes last.
 */
static int best_package(const struct topology *topology, unsigned int wanted)
{
	const struct core *kept = host_core(topology, &(struct cpus){});
	unsigned int least = CONFIG_CPUS_MAX;
	int best = ANY_PACKAGE;
	struct cpus spare;

	for_each_core(core, topology) {
		unsigned int room;

		if (core != topology->cores && core->package == core[-1].package)
			continue;
		room = gather(topology, core->package, CONFIG_CPUS_MAX, &spare);
		if (room < wanted)
			continue;
		if (kept && core->package == kept->package)
			room = CONFIG_CPUS_MAX;
		if (room <= least) {
			least = room;
			best = core->package;
		}
	}
	return best;
}

int cores_choose(const struct topology *topology, unsigned int wanted, struct cpus *chosen,
		 struct pb_error *err)
{
	unsigned int found = gather(topology, best_package(topology, wanted), wanted, chosen);
	__autofree char *named = NULL, *advice = NULL;

	if (found >= wanted)
		return 0;
	named = cpus_format(&topology->named);
	if (topology->namer)
		advice = xasprintf("; other cgroups, such as %s, have CPUs %s", topology->namer,
				   named);
	return pb_fail(err, ENOSPC, "too few cores: the guest needs %u CPU%s, and %u %s %s%s%s",
		       wanted, wanted == 1 ? "" : "s", found, found == 1 ? "is" : "are",
		       "free beside the host's own core", advice ?: "",
		       found ? "; lower --cpus" : "");
}

int cores_complete(const struct topology *topology, const struct cpus *named, struct cpus *chosen,
		   struct pb_error *err)
{
	struct cpus unknown = *named;

	*chosen = (struct cpus){};
	for_each_core(core, topology) {
		__autofree char *threads = NULL;

		if (!cpus_overlap(&core->threads, named))
			continue;
		threads = cpus_format(&core->threads);
		if (!is_free(topology, core))
			return pb_fail(err, EBUSY, "--cores: the core of CPU %s %s; choose another",
				       threads, "is another cgroup's, or is isolated");
		cpus_add(chosen, &core->threads);
	}
	cpus_remove(&unknown, chosen);
	if (cpus_count(&unknown))
		return pb_fail(err, ENODEV, "--cores: CPU %d is not online; see 'lscpu -e'",
			       cpus_next(&unknown, -1));
	if (!host_core(topology, chosen))
		return pb_fail(err, ENOSPC, "too few cores: --cores, with %s; name fewer",
			       "their siblings, would leave the host none");
	return 0;
}
