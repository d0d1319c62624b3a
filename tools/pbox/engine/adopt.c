// SPDX-License-Identifier: GPL-2.0
/* Making a sandbox of a container that has been created.  It is judged as /proc shows it. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/engine.h"
#include "names.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/netns.h"

#define RUNTIME_MOUNT	"/" ROLE_RUNTIME_FOLDER
#define OOM_EXEMPT	"-1000"

int engine_allow_excess(struct container *box, const char *what, struct pb_error *err)
{
	if (!what)
		return 0;
	if (!box->session->engine->terms.uncontained)
		return pb_fail(err, EPERM, "the host's %s would leave the container uncontained; %s",
			       what, "drop that, or give 'uncontained: true' in the host's file");
	box->excess = box->excess ?: xstrdup(what);
	return box->registered ? pod_confess(box, err) : 0;
}

static int check_namespaces(struct container *box, const char *process, struct pb_error *err)
{
	if (pb_in_host_namespace(process, "pid"))
		return engine_allow_excess(box, "PID namespace", err);
	if (pb_in_host_namespace(process, "ipc"))
		return engine_allow_excess(box, "IPC namespace", err);
	return 0;
}

/* The host's id for 0, if the map is one range from there; else 0. */
static uid_t first_id(const char *process, const char *map)
{
	__autofree char *path = path_join(process, map);
	__autofree char *text = read_file(AT_FDCWD, path, 1 << 16);
	char *at = text;
	uid_t first;

	if (!at || strtoul(at, &at, 10))
		return 0;
	first = strtoul(at, &at, 10);
	return strtoul(at, &at, 10) && !strcmp(at, "\n") ? first : 0;
}

static int read_ids(struct container *box, const char *process, struct pb_error *err)
{
	if (!spec_namespace(box->session->engine->spec, "user")) {
		box->unmapped = xstrdup("the engine gave the container no user namespace");
		return 0;
	}
	box->ids.first = first_id(process, "uid_map");
	if (!box->ids.first || box->ids.first != first_id(process, "gid_map"))
		return pb_fail(err, EOPNOTSUPP, "%s; map them so, as with --userns=auto",
			       "the container's users and groups are not one unprivileged range");
	return 0;
}

static int open_in(const char *process, const char *name, int flags, int *fd, struct pb_error *err)
{
	__autofree char *path = path_join(process, name);

	*fd = open(path, flags | O_CLOEXEC);
	return *fd < 0 ? pb_fail_errno(err, "cannot open %s", path) : 0;
}

static int note_ipc(struct engine *engine, const char *process, struct pb_error *err)
{
	__autofree char *path = path_join(process, "ns/ipc");
	struct stat st;

	if (stat(path, &st))
		return pb_fail_errno(err, "cannot find %s", path);
	/* Every container that has the host's would count as an outsider. */
	engine->ipc = pb_in_host_namespace(process, "ipc") ? (ino_t)-1 : st.st_ino;
	return 0;
}

static void on_anchor_end(struct child *anchor)
{
	struct role *sut = container_of(anchor, struct role, init);

	anchor->pid = 0;
	sut->box->session->init_pid = 0;
}

/*
 * A child has closed its descriptors before its exec is through.  Were it in the sandbox by then,
 * it would get the container's libraries.  This file opens under a lock that the exec holds.
 */
static int await_exec(pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/auxv", pid);
	__autoclose int file = open(path, O_RDONLY | O_CLOEXEC);

	return file < 0 ? -1 : 0;
}

/*
 * systemd removes a cgroup that is empty, and its figures with it, so there the anchor joins it.
 * It must then outlast what is aimed at the whole cgroup.
 */
static int drop_anchor(struct container *box, int cgroup, struct pb_error *err)
{
	const char *const argv[] = { box->init_program, "infinity", NULL };
	__autofree char *pid = NULL, *score = NULL;
	struct child *anchor = &box->sut->init;
	int own = netns_visit(box->netns), ret;

	if (own < 0)
		return pb_fail_errno(err, "cannot enter the container's network namespace");
	anchor->ended = on_anchor_end;
	anchor->shielded = true;
	ret = loop_spawn(box->session->loop, anchor, argv, (int[]){ -1, -1, -1 }, 3, err);
	netns_return(own);
	if (ret || !invocation_uses_systemd(box->session->engine->call))
		return ret;
	if (await_exec(anchor->pid))
		return pb_fail_errno(err, "cannot wait for %s to start", box->init_program);
	pid = xasprintf("%d", anchor->pid);
	score = xasprintf("/proc/%s/oom_score_adj", pid);
	/* Without it, no more than the figures may be lost. */
	write_file(AT_FDCWD, score, OOM_EXEMPT);
	if (write_file(cgroup, "cgroup.procs", pid))
		return pb_fail_errno(err, "cannot join the container's cgroup");
	return 0;
}

static json_t *describe_mounts(struct container *box, const struct pb_foreign *foreign)
{
	json_t *list = json_array();
	char source[PBOX_PATH_SIZE];

	for (unsigned int i = 0; i < foreign->nr_mounts; i++) {
		const struct pb_mount *mount = &foreign->mounts[i];
		json_t *entry = json_pack("{ss}", "class", pb_file_class_name(mount->file_class));

		if (mount->file_class == PBOX_FILE_PASSTHROUGH) {
			box->has_binds = true;
			pb_foreign_host_path(foreign, foreign->origins[i], source);
			entry = evidence_with_string(entry, "source", source);
		}
		xjson_append(list, evidence_with_string(entry, "path", mount->path));
	}
	return list;
}

static int enrol(struct container *box, struct pb_foreign *foreign, struct pb_error *err)
{
	const struct engine *engine = box->session->engine;
	unsigned int count = foreign->nr_mounts;
	struct pb_status status;

	if (engine->runtime_root >= 0 && count == PBOX_MOUNTS_MAX)
		return pb_fail(err, E2BIG, "the container has %d writable mounts; %s",
			       PBOX_MOUNTS_MAX, "make some read-only");
	if (engine->runtime_root >= 0)
		foreign->mounts[count++] = (struct pb_mount) {
			engine->runtime_root, PBOX_FILE_PASSTHROUGH, RUNTIME_MOUNT
		};
	box->cgroup = take_fd(&foreign->cgroup_fd);
	if (pod_register(box, foreign->mounts, count, &status, err)) {
		/* It may be another sandbox's, whose tasks are not this one's to kill. */
		if (!box->registered)
			close_fd(&box->cgroup);
		return -err->code;
	}
	container_note(box, engine->pid, describe_mounts(box, foreign), &status);
	box->session->cgroup = box->cgroup;
	box->session->init_pid = box->sut->init.pid;
	return 0;
}

static void find_overlay(struct engine *engine, const struct pb_foreign *foreign)
{
	const char *root = json_string_value(json_object_get(json_object_get(engine->spec, "root"),
							     "path"));

	overlay_find(&engine->overlay, foreign->origins[0], root ?: "");
	overlay_note_points(&engine->overlay, &foreign->inside);
}

int engine_adopt(struct container *box, struct pb_error *err)
{
	__cleanup(pb_foreign_close) struct pb_foreign foreign;
	struct engine *engine = box->session->engine;
	const char *process = foreign.process;

	if (pb_foreign_open(&foreign, engine->pid, err))
		return pb_context(err, "the container cannot be a sandbox");
	find_overlay(engine, &foreign);
	return check_namespaces(box, process, err) ?: read_ids(box, process, err) ?:
	       exposure_check(box->session, &foreign, err) ?:
	       open_in(process, "root", O_PATH, &box->sut->root, err) ?:
	       open_in(process, "ns/net", O_RDONLY, &box->netns, err) ?:
	       note_ipc(engine, process, err) ?: peers_find(box, err) ?:
	       drop_anchor(box, foreign.cgroup_fd, err) ?: enrol(box, &foreign, err) ?:
	       container_add_rules(box, err) ?: engine_network_connect(box, err);
}
